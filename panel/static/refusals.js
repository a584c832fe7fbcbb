// Shows a refusal on its form: each problem beside its field, under that field's label.

const CONTROLS = "input:not([type=hidden]), select, textarea";
// Keys below a field that name a part of it, and no entry.
const OWN_KEYS = ["name", "body"];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function clearRefusal(form) {
  // A warning that was agreed to stays, since its tick is sent with the form.
  for (const note of form.querySelectorAll(".refusal:not(:has(:checked))")) note.remove();
  for (const control of form.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.setAttribute("aria-describedby", `${control.id}-hint`);
  }
}

export function showRefusal(form, { problems, asks }) {
  clearRefusal(form);
  const notes = problems.map((problem, index) => {
    const [control, entry] = locate(form, problem.where);
    const label = control && !asks ? `${labelOf(control)}${entry && ` (${entry})`}: ` : "";
    const note = element("div", { className: "refusal", role: "alert" }, label + problem.message);
    note.id = `refusal-${Date.now()}-${index}`;
    if (asks) note.append(consent(problem.message));
    if (problem.conflict) note.append(...conflict(form, control, problem.conflict));
    place(form, control, note);
    return [control, note];
  });
  const [control, note] = notes[0];
  (asks ? note.querySelector("input") : control)?.focus({ preventScroll: true });
  note.scrollIntoView({ block: "center" });
}

/** Find the control for keys such as ["env", "PATH"], and the name of the entry at fault. */
function locate(form, [first, ...rest]) {
  const controls = [...form.querySelectorAll(`${CONTROLS}, fieldset`)];
  const named = (key) => controls.find((each) => each.name === key || each.dataset.field?.split(" ").includes(key));
  const part = rest.length && named(`${first}.${rest.at(-1)}`);
  const entry = rest.slice(0, part ? -1 : 1).filter((key) => typeof key === "string" && !OWN_KEYS.includes(key));
  return [part || named(first), entry.join(", ")];
}

function labelOf(control) {
  const label = control.labels?.[0] ?? control.querySelector("legend");
  return (control.ariaLabel ?? label.textContent).trim();
}

function place(form, control, note) {
  // A lone button may be gone at the next refresh, and a list's boxes stand outside their form.
  if (!form.querySelector(CONTROLS) && !note.querySelector("input, button")) {
    note.className = "banner problem";
    return document.getElementById("notices").replaceChildren(note);
  }
  form.dataset.touched = "";
  (control?.closest(".field") ?? form).append(note);
  for (let above = note; above; above = above.parentElement) {
    above.hidden = false;
    if (above.matches("details")) above.open = true;
  }
  control?.setAttribute("aria-invalid", "true");
  control?.setAttribute("aria-describedby", note.id);
}

function consent(warning) {
  const box = element("input", { type: "checkbox", name: "agreed", value: warning });
  return element("label", { className: "box" }, box, "Do it anyway");
}

/** Show their value beside ours. The next submit may then replace it, and nothing newer. */
function conflict(form, control, { field, version, stored }) {
  const seen = form.elements[`seen:${field}`] ?? element("input", { type: "hidden", name: `seen:${field}` });
  seen.value = version;
  form.append(seen);
  const advice = " Send the form again to replace their change with yours.";
  if (stored === null || !control) return [advice];
  const was = form.elements[`was:${control.name}`];
  if (was) was.value = stored;
  const words = (value) => [...(control.options ?? [])].find((each) => each.value === value)?.text ?? value;
  const value = (whose, text) => [element("b", {}, whose), element("pre", { tabIndex: 0 }, words(text) || "(empty)")];
  const take = element("button", { type: "button" }, "Take theirs");
  take.onclick = () => {
    control.value = stored;
    control.dispatchEvent(new Event("change", { bubbles: true }));
    control.removeAttribute("aria-invalid");
    control.focus();
    take.closest(".refusal").remove();
  };
  return [advice, element("div", {}, ...value("Theirs", stored), ...value("Yours", control.value), take)];
}
