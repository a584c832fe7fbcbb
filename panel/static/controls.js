// Makes controls follow each other: on load, after each input, and after each refresh.
const root = document.documentElement;
const all = (selector) => document.querySelectorAll(selector);
const chosen = (id) => document.getElementById(id).value;
const words = (name) => name.normalize().trim().split(/\s+/).join(" ");

document.addEventListener("click", ({ target }) => {
  if (target.id !== "theme") return;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input:not([type=checkbox]), textarea, select")) return;
  event.preventDefault();
  search.select();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]")) for (const box of all("input[name=genie]")) box.checked = target.checked;
  // A backup goes back to its own Marquee, unless another is chosen afterwards.
  const marquee = target.selectedOptions?.[0]?.dataset.marquee;
  if (marquee) target.form.elements.marquee.value = marquee;
});

function follow() {
  for (const button of all("#bulk button")) button.disabled = !all("input[name=genie]:checked").length;
  // A destroying button stays dead until the name is typed out.
  for (const input of all("[data-expects]")) {
    input.form.querySelector(".destroy").disabled = words(input.value) !== words(input.dataset.expects);
  }
  for (const group of all("[data-follows]")) {
    const fits = group.dataset.values.split(" ").includes(chosen(group.dataset.follows));
    group.hidden = !fits && !group.querySelector(".refusal");
  }
  for (const option of all("option[data-providers]")) {
    option.hidden = option.disabled = !option.dataset.providers.split(" ").includes(chosen("provider"));
    if (option.disabled && option.selected) option.parentElement.selectedIndex = 0;
  }
}

for (const event of ["input", "change", "refreshed"]) document.addEventListener(event, follow);
follow();
