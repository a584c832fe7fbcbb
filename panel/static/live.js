// Keeps the parts of a page that are marked data-live up to date.
import { ask, every, replace } from "./refresh.js";

const parts = document.querySelectorAll("[data-live]");

async function refresh() {
  const response = await ask(location.pathname + location.search);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of parts) replace(part, page.getElementById(part.id).innerHTML);
}

if (parts.length) setTimeout(() => every(3000, refresh), 3000);
