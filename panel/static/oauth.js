// The OAuth dialog. Closing it closes the socket, which cancels the login.
import { refresh } from "./live.js";

const part = (name) => document.getElementById(`login-${name}`);
const SAYINGS = {
  starting: "Starting the provider's login…",
  waiting: "Open this page and approve the login.",
  checking: "Checking the code…",
};

function show(progress) {
  const waiting = progress.state === "waiting";
  part("status").textContent = progress.detail || SAYINGS[progress.state];
  part("url").textContent = part("url").href = waiting ? progress.url : "";
  part("url").hidden = !waiting;
  part("device").hidden = !(waiting && progress.device_code);
  part("device").lastChild.textContent = progress.device_code;
  part("code").hidden = !progress.wants_code;
}

function logIn(path) {
  const [dialog, form] = [document.getElementById("login"), part("code")];
  const socket = new WebSocket(location.origin.replace(/^http/, "ws") + path);
  socket.onmessage = (event) => {
    const progress = JSON.parse(event.data);
    if (progress.state === "done") {
      dialog.close();
      return refresh();
    }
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

document.addEventListener("click", ({ target }) => {
  if (target.dataset?.login) logIn(target.dataset.login);
});
