// Refreshes a task's page as soon as the task changes, and keeps its newest part in view.
import { ask, every, refresh } from "./live.js";

const NEAR_PIXELS = 120;
const task = () => document.getElementById("task").dataset;
const now = () => document.getElementById("now");
const isNowInView = () => now() && now().getBoundingClientRect().bottom < innerHeight + NEAR_PIXELS;

// Only the conversation streams, and a large diff is slow to fetch again.
every(now() ? 150 : 3000, async () => {
  try {
    const { version } = await (await ask(`${task().follow}?seen=${task().version}`)).json();
    if (String(version) === task().version || document.querySelector("form[aria-busy]")) return;
  } catch {
    await new Promise((resolve) => setTimeout(resolve, 2000)); // the refresh says what is wrong
  }
  const follows = isNowInView() && !document.activeElement.matches("textarea, input");
  await refresh();
  if (follows && now().getBoundingClientRect().bottom > innerHeight) now().scrollIntoView({ block: "nearest" });
});

if (!location.search) now()?.scrollIntoView({ block: "nearest" });
