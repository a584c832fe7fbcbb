// Follows one Genie's status, and shows its terminal while it runs.
import { ask, every, replace } from "./refresh.js";

const screen = document.getElementById("screen");
const frame = document.getElementById("frame");
const form = document.getElementById("sign-in");
const usage = document.getElementById("usage");
const log = document.getElementById("log");
const untrusted = document.getElementById("untrusted");

/** A one-time ticket in a POST: no password reaches the browser, and no secret is in a URL. */
async function signIn(target) {
  const headers = { "X-CSRFToken": screen.dataset.csrf };
  const response = await ask(screen.dataset.ticket, { method: "POST", headers });
  form.elements.ticket.value = (await response.json()).ticket;
  form.elements.framed.value = target === "genie" ? "1" : "";
  form.target = target;
  form.submit();
}

async function showTerminal() {
  // A frame cannot tell its page about a certificate error, but a fetch can.
  const options = { mode: "no-cors", signal: AbortSignal.timeout(4000) };
  untrusted.hidden = await fetch(`${form.action}api/health`, options).then(() => true, () => false);
  if (!untrusted.hidden) return;
  const iframe = Object.assign(document.createElement("iframe"), { name: "genie", title: "Terminal" });
  // The Genie's page is not trusted to navigate the panel's tab.
  iframe.sandbox = "allow-scripts allow-same-origin allow-popups allow-popups-to-escape-sandbox";
  frame.replaceChildren(iframe);
  await signIn("genie").catch(() => frame.replaceChildren());
}

async function refresh() {
  const { status, parts, may_use } = await (await ask(screen.dataset.state)).json();
  for (const [id, html] of Object.entries(parts)) replace(document.getElementById(id), html);
  screen.hidden = status !== "running" || !may_use;
  document.getElementById("closed").hidden = may_use;
  if (screen.hidden) frame.replaceChildren();
  else if (!frame.firstChild) await showTerminal();
}

async function showUsage() {
  replace(usage, await (await ask(usage.dataset.url)).text());
}

async function showLog() {
  const text = (await (await ask(log.dataset.url)).json()).text || "Nothing yet.";
  if (text === log.textContent) return;
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  log.textContent = text;
  if (atEnd) log.scrollTop = log.scrollHeight;
}

document.getElementById("own-tab").onclick = () => signIn("_blank");
every(700, refresh);
every(5000, showUsage);
if (log) every(3000, showLog);
