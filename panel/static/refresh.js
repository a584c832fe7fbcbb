/** Run `step` again and again while the page is visible. A failed round is simply skipped. */
export async function every(milliseconds, step) {
  for (;;) {
    if (!document.hidden) await step().catch(console.debug);
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

/** The response, unless the login has ended or the thing is gone, which a reload then shows. */
export async function ask(url, options) {
  const response = await fetch(url, options);
  if (response.redirected || response.status === 404) location.reload();
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response;
}

/** Only when it really differs, so that focus, selections and clicks in progress survive. */
export function replace(element, html) {
  const fresh = document.createElement("div");
  fresh.innerHTML = html;
  // What the person has unfolded, or armed by typing a name, is no difference.
  const local = /name="csrf_token" value="[^"]*"|(?<=<details[^>]*) open=""|(?<=class="destroy") disabled=""/g;
  const gist = (node) => node.innerHTML.replace(local, "").trim();
  if (gist(fresh) === gist(element)) return;
  const ticked = [...element.querySelectorAll("input:checked")].map((box) => box.value);
  const focused = element.contains(document.activeElement) && document.activeElement.outerHTML;
  element.replaceChildren(...fresh.childNodes);
  for (const control of element.querySelectorAll("a, button, input")) {
    if (control.type === "checkbox") control.checked = ticked.includes(control.value);
    if (control.outerHTML === focused) control.focus({ preventScroll: true });
  }
}
