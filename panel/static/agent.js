// Offers only the auth modes and routes that the chosen provider has.
const provider = document.getElementById("provider");

function narrow() {
  for (const option of document.querySelectorAll("option[data-providers]")) {
    option.hidden = option.disabled = !option.dataset.providers.split(" ").includes(provider.value);
    if (option.disabled && option.selected) option.parentElement.selectedIndex = 0;
  }
}

provider.onchange = narrow;
narrow();
