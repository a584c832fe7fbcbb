// Shows only the fields and choices that fit what is chosen elsewhere in the form.
const chosen = (id) => document.getElementById(id).value;

function narrow() {
  for (const group of document.querySelectorAll("[data-follows]")) {
    group.hidden = !group.dataset.values.split(" ").includes(chosen(group.dataset.follows));
  }
  for (const option of document.querySelectorAll("option[data-providers]")) {
    option.hidden = option.disabled = !option.dataset.providers.split(" ").includes(chosen("provider"));
    if (option.disabled && option.selected) option.parentElement.selectedIndex = 0;
  }
}

document.addEventListener("change", narrow);
narrow();
