// Shows only the fields of the chosen TLS mode.
const mode = document.getElementById("tls");

function narrow() {
  for (const group of document.querySelectorAll("[data-tls]")) {
    group.hidden = !group.dataset.tls.split(" ").includes(mode.value);
  }
}

mode.onchange = narrow;
narrow();
