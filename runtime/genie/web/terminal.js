// One tmux session in the page, with the keys and the clipboard of a desktop terminal.
const SESSION_ENDED = 4401;
const GESTURE_MS = 3000;
let lastGesture = -Infinity;
for (const type of ["pointerup", "keydown"]) addEventListener(type, () => (lastGesture = performance.now()), true);

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    announce("Copied.");
  } catch {
    announce("This browser does not let the page copy.");
  }
}

class Screen {
  /** @param {"cli" | "shell"} session */
  constructor(session) {
    this.session = session;
    this.holder = byId(session);
    this.status = "Connecting…";
    this.isModest = IS_TOUCH;
    this.changeKeys = (keys) => keys;
    this.fit = new FitAddon.FitAddon();
    this.terminal = new Terminal({
      fontFamily: "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace",
      fontSize: IS_TOUCH ? 12 : 14,
      macOptionClickForcesSelection: true,
      theme: { background: "#14121c" },
    });
    this.terminal.loadAddon(this.fit);
    this.terminal.open(this.holder);
    this.terminal.onData((keys) => this.type(this.changeKeys(keys)));
    this.terminal.attachCustomKeyEventHandler((event) => this.isForTheTerminal(event));
    this.terminal.parser.registerOscHandler(52, (data) => this.copyForAProgram(data));
    this.connect();
    new ResizeObserver(() => this.sendSize()).observe(this.holder);
  }

  type(keys) {
    this.send(new TextEncoder().encode(keys));
  }

  send(frame) {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(frame);
  }

  size() {
    if (!this.holder.hidden) this.fit.fit();
    return { rows: this.terminal.rows, cols: this.terminal.cols };
  }

  sendSize() {
    this.send(JSON.stringify(this.size()));
  }

  connect() {
    const wish = new URLSearchParams({ session: this.session, ...this.size(), ...(this.isModest && { modest: 1 }) });
    // The session travels as a subprotocol: an iframe may have no cookies, and URLs get logged.
    this.socket = new WebSocket(`wss://${location.host}/api/terminal?${wish}`, ["genie", SESSION]);
    this.socket.binaryType = "arraybuffer";
    this.socket.onopen = () => {
      this.report("");
      this.terminal.reset();
      this.sendSize();
    };
    this.socket.onmessage = (event) => this.terminal.write(new Uint8Array(event.data));
    this.socket.onclose = (event) => {
      const ended = event.code === SESSION_ENDED;
      this.report(ended ? "The session ended. Reload the page." : "Reconnecting…");
      if (!ended) setTimeout(() => this.connect(), 1000);
    };
  }

  report(status = this.status) {
    this.status = status;
    if (!this.holder.hidden) Object.assign(byId("link"), { textContent: status, hidden: !status });
  }

  /** Handle the keys that xterm.js would get wrong, and return whether it should have this one. */
  isForTheTerminal(event) {
    const held = ["ctrl", "alt", "meta", "shift"].filter((name) => event[`${name}Key`]);
    const chord = [...held, event.key.toLowerCase()].join("+");
    const copySelection = () => copy(this.terminal.getSelection()).then(() => this.terminal.clearSelection());
    const own = {
      // Tab belongs to the CLI, so F6 steps out of the terminal.
      f6: () => document.querySelector("[aria-selected=true]").focus(),
      // Every CLI takes a line feed for a new line, and a carriage return for "send".
      "shift+enter": () => this.type("\n"),
      "ctrl+shift+c": () => this.terminal.hasSelection() && copySelection(),
      "ctrl+c": this.terminal.hasSelection() && copySelection,
      "ctrl+z": this.session === "cli" && (() => announce("The CLI cannot be suspended. Use the Shell tab.")),
    }[chord];
    if (own) {
      event.preventDefault();
      if (event.type === "keydown") own();
      return false;
    }
    return chord !== "ctrl+v" && chord !== "ctrl+shift+v"; // the browser then pastes
  }

  /** A program may copy just after a key or a drag, and never read the clipboard. */
  copyForAProgram(data) {
    const encoded = data.slice(data.indexOf(";") + 1);
    if (/^[\w+/=]+$/.test(encoded) && performance.now() - lastGesture < GESTURE_MS) {
      copy(new TextDecoder().decode(Uint8Array.from(atob(encoded), (each) => each.charCodeAt(0))));
    }
    return true;
  }

  text() {
    const buffer = this.terminal.buffer.active;
    const rows = Array.from({ length: this.terminal.rows }, (_, row) => buffer.getLine(buffer.viewportY + row));
    return rows.map((line, row) => line.translateToString(true) + (rows[row + 1]?.isWrapped ? "" : "\n")).join("").trimEnd();
  }
}
