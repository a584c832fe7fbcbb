// What a phone lacks: Esc, Tab, Ctrl and arrows, a wheel, and a way to select.
const PIXELS_OF_A_TURN = 36;
const isPressed = (button) => button.ariaPressed === "true";

/** @param {Screen} screen */
function addTouch(screen) {
  let lastY;
  screen.holder.addEventListener("touchstart", (event) => (lastY = event.touches[0].clientY), { passive: true });
  screen.holder.addEventListener(
    "touchmove",
    (event) => {
      if (event.touches.length > 1) return;
      event.preventDefault();
      event.stopPropagation();
      const turns = Math.trunc((event.touches[0].clientY - lastY) / PIXELS_OF_A_TURN);
      lastY += turns * PIXELS_OF_A_TURN;
      // tmux has the history, so it is sent what a wheel would send.
      if (turns) screen.type(`\x1b[<${turns > 0 ? 64 : 65};2;2M`.repeat(Math.abs(turns)));
    },
    { passive: false, capture: true },
  );
  screen.changeKeys = (keys) => {
    if (!isPressed(byId("control")) || !/^[@-_a-z]$/.test(keys)) return keys;
    byId("control").ariaPressed = false;
    return String.fromCharCode(keys.charCodeAt(0) % 32);
  };
}

/** @param {Screen | undefined} screen */
function showKeys(screen) {
  byId("keys").hidden = !(IS_TOUCH && screen);
  byId("selectable").hidden = true;
  byId("select").ariaPressed = false;
  byId("fit").ariaPressed = !screen?.isModest;
  byId("keys").onclick = ({ target }) => press(target, screen);
}

async function press(button, screen) {
  const { keys, arrow } = button.dataset;
  if (keys) screen.type(keys);
  if (arrow) screen.type((screen.terminal.modes.applicationCursorKeysMode ? "\x1bO" : "\x1b[") + arrow);
  if (button.ariaPressed) button.ariaPressed = !isPressed(button);
  if (button.id === "select") Object.assign(byId("selectable"), { textContent: screen.text(), hidden: !isPressed(button) });
  if (button.id === "fit") {
    screen.isModest = !isPressed(button);
    screen.socket.close(); // it connects again by itself
  }
  if (button.id === "paste") {
    const refused = () => announce("This browser does not let the page paste.");
    await navigator.clipboard.readText().then((text) => screen.terminal.paste(text), refused);
  }
}

// Or the button would take the focus, and the phone would put its keyboard away.
byId("keys").addEventListener("mousedown", (event) => event.preventDefault());
