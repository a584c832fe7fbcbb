// Switch between the CLI, the shell, the files and the previews.
const tabs = [...byId("tabs").children];
/** @type {Record<string, Screen>} */
const screens = {};
let shown;

function show(name) {
  shown = name;
  for (const tab of tabs) {
    const panel = byId(tab.getAttribute("aria-controls"));
    panel.hidden = panel.id !== name;
    tab.ariaSelected = !panel.hidden;
    tab.tabIndex = panel.hidden ? -1 : 0;
  }
  byId("link").hidden = true;
  if (name === "files") showFolder();
  else if (name === "previews") showPreviews();
  else if (!screens[name]) addTouch((screens[name] = new Screen(name)));
  screens[name]?.report();
  showKeys(screens[name]);
}

for (const [index, tab] of tabs.entries()) {
  tab.onclick = () => {
    show(tab.getAttribute("aria-controls"));
    screens[shown]?.terminal.focus();
  };
  tab.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = tabs.at((index + step) % tabs.length);
    show(next.getAttribute("aria-controls"));
    next.focus();
  };
}

show(["shell", "files", "previews"].find((name) => location.hash === `#${name}`) ?? "cli");
// In a frame it waits to be given the focus, which someone may be typing with elsewhere.
if (window.parent === window) screens[shown]?.terminal.focus();
else addEventListener("focus", () => document.activeElement === document.body && screens[shown]?.terminal.focus());
// A page cannot see whether its frame has loaded, so it is told.
window.parent.postMessage("terminal", "*");
