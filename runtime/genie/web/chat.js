"use strict";

const holder = document.getElementById("terminal");
const link = document.getElementById("link");
const terminal = new Terminal({
  fontFamily: "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace",
  fontSize: 14,
  theme: { background: "#14121c" },
});
const fit = new FitAddon.FitAddon();
const SESSION_ENDED = 4401;
/** @type {WebSocket} */
let socket;

/** @param {string | Uint8Array} frame */
function send(frame) {
  if (socket.readyState === WebSocket.OPEN) socket.send(frame);
}

function sendSize() {
  fit.fit();
  send(JSON.stringify({ rows: terminal.rows, cols: terminal.cols }));
}

function connect() {
  // The session travels as a subprotocol: an iframe may have no cookies, and URLs get logged.
  socket = new WebSocket(`wss://${location.host}/api/terminal`, ["genie", holder.dataset.session]);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => {
    link.hidden = true;
    terminal.reset();
    sendSize();
  };
  socket.onmessage = (event) => terminal.write(new Uint8Array(event.data));
  socket.onclose = (event) => {
    const ended = event.code === SESSION_ENDED;
    link.hidden = false;
    link.textContent = ended ? "The session ended. Reload the page." : "Reconnecting…";
    if (!ended) setTimeout(connect, 1000);
  };
}

terminal.loadAddon(fit);
terminal.open(holder);
terminal.onData((keys) => send(new TextEncoder().encode(keys)));
connect();
new ResizeObserver(sendSize).observe(holder);
// Tab belongs to the CLI, so F6 steps out of the terminal, and Tab goes on from there.
terminal.attachCustomKeyEventHandler((event) => {
  if (event.key !== "F6") return true;
  event.preventDefault();
  document.getElementById("way-out").focus();
  return false;
});
// In a frame it waits to be given the focus, which someone may be typing with elsewhere.
if (window.parent === window) terminal.focus();
else addEventListener("focus", () => terminal.focus());
// A page cannot see whether its frame has loaded, so it is told.
window.parent.postMessage("terminal", "*");
