// Sends every form without leaving the page, so that a refusal loses nothing: not a key, not a file.
import { refresh, useCsrfToken, voidRefresh } from "./live.js";
import { showRefusal } from "./refusals.js";

const NO_ANSWER = "The panel did not answer, so this may or may not have been done. Send it again: it acts only once.";
const TYPED = "textarea, input:not([type=checkbox], [autocomplete=username], [autocomplete=current-password])";
let leaving = false;

// A login and a logout are left to the browser, whose password manager goes by that.
const isOurs = (form) => form?.querySelector("[name=csrf_token]") && !form.matches(".plain");

document.addEventListener("input", ({ target }) => {
  const form = target.closest("form");
  if (!isOurs(form)) return;
  form.dataset.touched = "";
  if (target.matches(TYPED)) form.dataset.typed = "";
});

addEventListener("beforeunload", (event) => {
  if (!leaving && document.querySelector("[data-typed]")) event.preventDefault();
});

addEventListener("pageshow", (event) => event.persisted && location.reload());

document.addEventListener("submit", (event) => {
  if (!isOurs(event.target)) return;
  event.preventDefault();
  if (!event.target.ariaBusy) send(event.target, event.submitter);
});

async function send(form, button) {
  form.ariaBusy = "true";
  voidRefresh();
  const reply = await post(form, button);
  if (reply.csrf) useCsrfToken(reply.csrf);
  if (reply.location) return succeed(form, reply.location);
  form.ariaBusy = null;
  if (reply.ended) logInAgain(reply.csrf, () => send(form, button));
  else showRefusal(form, reply);
}

async function post(form, button) {
  // Not form.action, which a button named "action" would hide.
  const url = form.getAttribute("action") || location.href;
  try {
    const body = new FormData(form, button);
    return await (await fetch(url, { method: "POST", body, headers: { "X-Panel": "form" } })).json();
  } catch {
    return { problems: [{ where: [], message: NO_ANSWER }] };
  }
}

async function succeed(form, path) {
  delete form.dataset.touched;
  delete form.dataset.typed;
  if (form.closest("#again")) return form.closest("#again").close("done");
  const isThisPage = new URL(path, location).pathname === location.pathname;
  // Loading this page again would lose what its other forms hold.
  const inPlace = isThisPage && (form.matches("[data-stays]") || document.querySelector("[data-touched]"));
  if (!inPlace) {
    leaving = !document.querySelector("[data-typed]"); // or else the browser asks first
    location.assign(path);
    if (leaving) return; // the form stays busy until the page is gone
  }
  form.dataset.done = "";
  if (inPlace) {
    await refresh(true);
    document.querySelector("#notices > *")?.scrollIntoView({ block: "nearest" });
  }
  form.ariaBusy = null;
}

function logInAgain(csrf, then) {
  const dialog = document.getElementById("log-in-again").content.firstElementChild.cloneNode(true);
  document.body.append(dialog);
  useCsrfToken(csrf);
  dialog.onclose = () => {
    dialog.remove();
    if (dialog.returnValue === "done") then();
  };
  dialog.showModal();
}
