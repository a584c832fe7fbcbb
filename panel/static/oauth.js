// The OAuth dialog. Closing it closes the socket, which cancels the login.
const dialog = document.getElementById("login");
const [status, link, device, form] = ["status", "url", "device", "code"].map((part) =>
  document.getElementById(`login-${part}`),
);
const SAYINGS = {
  starting: "Starting the provider's login…",
  waiting: "Open this page and approve the login.",
  checking: "Checking the code…",
};

function show(progress) {
  const waiting = progress.state === "waiting";
  status.textContent = progress.detail || SAYINGS[progress.state];
  link.textContent = link.href = waiting ? progress.url : "";
  device.hidden = !(waiting && progress.device_code);
  device.lastChild.textContent = progress.device_code;
  form.hidden = !progress.wants_code;
}

function logIn(path) {
  const socket = new WebSocket(location.origin.replace(/^http/, "ws") + path);
  socket.onmessage = (event) => {
    const progress = JSON.parse(event.data);
    if (progress.state === "done") return location.assign(location.pathname);
    if (progress.state === "failed") socket.onclose = null;
    show(progress);
  };
  socket.onclose = () => show({ state: "failed", detail: "The connection to the panel was lost." });
  form.onsubmit = (event) => {
    event.preventDefault();
    socket.send(form.elements.code.value);
    form.reset();
  };
  dialog.onclose = () => {
    socket.onclose = null;
    socket.close();
  };
  show({ state: "starting" });
  dialog.showModal();
}

for (const button of document.querySelectorAll("[data-login]")) {
  button.onclick = () => logIn(button.dataset.login);
}
