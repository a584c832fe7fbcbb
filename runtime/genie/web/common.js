// What the tabs share. pages.py joins the scripts of this folder into one.
const SESSION = document.body.dataset.session;
const IS_TOUCH = matchMedia("(pointer: coarse)").matches;
const byId = (id) => document.getElementById(id);
let newsTimer;

/** Text is only ever set as text, since an agent chooses the names that are shown here. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function announce(text) {
  Object.assign(byId("news"), { textContent: text, hidden: false });
  clearTimeout(newsTimer);
  newsTimer = setTimeout(() => (byId("news").hidden = true), 3000);
}

/** Each of these calls is safe to repeat, and a phone drops requests when it changes its network. */
async function api(method, path, query = {}, body = undefined) {
  const options = { method, body, headers: { Authorization: `Bearer ${SESSION}` } };
  for (const pause of [0, 300, 1000, 3000]) {
    await new Promise((go) => setTimeout(go, pause));
    const response = await fetch(`/api/${path}?${new URLSearchParams(query)}`, options).catch(() => null);
    if (response?.ok) return response.json();
    // Any other answer is Traefik's, for a Genie that is away.
    if ([400, 401, 409].includes(response?.status)) {
      throw Object.assign(new Error(await response.text()), { status: response.status });
    }
  }
  throw new Error("The Genie does not answer.");
}
