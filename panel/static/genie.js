// Shows a Genie's terminal while it runs, and follows its log and what it uses.
import { ask, every } from "./live.js";

const [screen, frame, form, usage, untrusted, silent] = ["screen", "frame", "sign-in", "usage", "untrusted", "silent"].map(
  (id) => document.getElementById(id),
);
const ANNOUNCING_MS = 3000;
let announced;
const reach = async () => (await ask(screen.dataset.reach)).json();

/** A one-time ticket in a POST: no password reaches the browser, and no secret is in a URL. */
async function signIn(target) {
  const headers = { "X-CSRFToken": document.querySelector("[name=csrf_token]").value };
  const response = await ask(screen.dataset.ticket, { method: "POST", headers });
  form.elements.ticket.value = (await response.json()).ticket;
  form.elements.framed.value = target === "genie" ? "1" : "";
  form.action = screen.dataset.address;
  form.target = target;
  form.submit();
}

async function showTerminal() {
  // A frame tells its page of no error. So the panel asks the Genie, and so does this browser.
  const options = { mode: "no-cors", signal: AbortSignal.timeout(4000) };
  const [panel, browserGetsThere] = await Promise.all([
    reach(),
    fetch(`${screen.dataset.address}api/health`, options).then(() => true, () => false),
  ]);
  const opens = browserGetsThere && !panel.unrouted;
  untrusted.hidden = opens || Boolean(panel.problem);
  silent.hidden = opens || !panel.problem;
  if (silent.textContent !== panel.problem) silent.textContent = panel.problem;
  if (!opens) return;
  const iframe = Object.assign(document.createElement("iframe"), { name: "genie", title: "Terminal" });
  // The Genie's page is not trusted to navigate the panel's tab.
  iframe.sandbox = "allow-scripts allow-same-origin allow-popups allow-popups-to-escape-sandbox allow-downloads";
  iframe.allow = `clipboard-write ${screen.dataset.address}; clipboard-read ${screen.dataset.address}`;
  frame.replaceChildren(iframe);
  // The frame's own request can still fail. Once it is removed, the next round opens it again.
  iframe.onload = async () => {
    if (document.activeElement === document.body) iframe.focus({ preventScroll: true });
    if (panel.announces) setTimeout(() => announced === iframe || iframe.remove(), ANNOUNCING_MS);
    else if ((await reach()).unrouted) iframe.remove();
  };
  await signIn("genie").catch(() => iframe.remove());
}

async function followStatus() {
  if (screen.hidden) frame.replaceChildren();
  else if (!frame.firstChild) await showTerminal();
}

async function showUsage() {
  const html = await (await ask(usage.dataset.url)).text();
  if (html !== usage.innerHTML) usage.innerHTML = html;
}

async function showLog() {
  const log = document.getElementById("log");
  if (!log) return;
  const text = (await (await ask(log.dataset.url)).json()).text || "Nothing yet.";
  if (text === log.textContent) return;
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  log.textContent = text;
  if (atEnd) log.scrollTop = log.scrollHeight;
}

addEventListener("message", ({ source }) => {
  if (source && source === frame.firstChild?.contentWindow) announced = frame.firstChild;
});
document.getElementById("own-tab").onclick = () => signIn("_blank");
document.getElementById("reopen").onclick = () => frame.replaceChildren();
// To come here is to open it. Neither a form's way back here nor a tab in the background is.
const cameFromItself = document.referrer.split("?")[0] === location.origin + location.pathname;
if (!cameFromItself && !document.hidden) document.getElementById("wake")?.requestSubmit();
every(700, followStatus);
every(5000, showUsage);
every(3000, showLog);
