// Conveniences. Every form also works without them.
const root = document.documentElement;

document.getElementById("theme")?.addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input:not([type=checkbox]), textarea, select")) return;
  event.preventDefault();
  search.select();
});

function offerBulk() {
  const none = !document.querySelector("input[name=genie]:checked");
  for (const button of document.querySelectorAll("[data-bulk] button")) button.disabled = none;
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]")) {
    for (const box of target.form.querySelectorAll("input[name=genie]")) box.checked = target.checked;
  }
  offerBulk();
});
offerBulk();

// A destroying button stays dead until the name is typed out.
function arm() {
  for (const input of document.querySelectorAll("[data-expects]")) {
    input.form.querySelector(".destroy").disabled = input.value.trim() !== input.dataset.expects;
  }
}

document.addEventListener("input", arm);
document.addEventListener("toggle", arm, true); // a form may have arrived after the page did
arm();
