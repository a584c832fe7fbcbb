// Keeps the page up to date, and says so when it cannot.
import { morph, remember } from "./morph.js";

const PATIENCE_MS = 10000;
const connection = document.getElementById("connection");
let lastHeard = new Date();
let rounds = 0;

/** Run `step` again and again while the page is visible. A failed round is skipped. */
export async function every(milliseconds, step) {
  for (;;) {
    if (!document.hidden) await step().catch(console.debug);
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

export async function ask(url, options = {}) {
  const response = await fetch(url, { ...options, headers: { "X-Panel": "refresh", ...options.headers } });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response;
}

export function useCsrfToken(token) {
  for (const input of document.querySelectorAll("[name=csrf_token]")) input.value = token;
}

/** Make a refresh that is under way void, since it may show the moment before an action. */
export function voidRefresh() {
  rounds += 1;
}

/** Fetch the page again. After an action of its own, it also shows the notices. */
export async function refresh(afterAction = false) {
  const round = ++rounds;
  let response, html;
  try {
    const headers = { "X-Panel": afterAction ? "done" : "refresh" };
    response = await fetch(location.href, { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
    html = await response.text();
  } catch {
    response = null;
  }
  if (round !== rounds) return;
  if (response?.ok) return show(new DOMParser().parseFromString(html, "text/html"), afterAction);
  // Only the panel's own refusals count. A proxy in front of it may answer 404 while it is away.
  const status = response?.headers.get("Content-Type") === "application/json" && response.status;
  const isOver = [401, 403, 404].includes(status);
  if (isOver && !document.querySelector("[data-touched]")) return location.reload();
  const since = `It has not been updated since ${lastHeard.toLocaleTimeString()}, and may be out of date.`;
  if (status === 401) warn("Your session has ended. What you typed is kept: send it, and you can log in.");
  else warn(`${status ? JSON.parse(html).problems[0].message : "This page has lost the panel."} ${since}`);
}

function warn(text) {
  if (connection.textContent !== text) connection.textContent = text;
  document.body.classList.toggle("stale", Boolean(text));
}

function show(page, afterAction) {
  const anchor = document.activeElement;
  const top = anchor.getBoundingClientRect().top;
  for (const part of ["header", "main"]) morph(document.querySelector(part), page.querySelector(part));
  if (afterAction) document.getElementById("notices").replaceWith(page.getElementById("notices"));
  document.title = page.title;
  useCsrfToken(page.body.dataset.csrf);
  document.dispatchEvent(new Event("refreshed"));
  // What someone types in stays where it is on the screen, whatever came or went above it.
  if (anchor !== document.body && anchor.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
  lastHeard = new Date();
  warn("");
}

remember(document.body);
const interval = Number(document.body.dataset.refresh);
if (interval) {
  const unlessSending = async () => document.querySelector("form[aria-busy]") || refresh();
  setTimeout(() => every(interval, unlessSending), interval);
  document.addEventListener("visibilitychange", () => document.hidden || unlessSending());
}
