// Offer each port that something listens on.
let shownPorts;

async function showPreviews() {
  try {
    const found = await api("GET", "previews");
    const isShared = found.length > 1 && found[0].url === found[1].url;
    byId("preview-news").textContent = isShared
      ? "These share one address here, so this browser shows the one that it opened last."
      : found.length ? "" : "Nothing listens on a port. Start a dev server, and it appears here.";
    if (JSON.stringify(found) === shownPorts) return; // or a button would lose the focus
    shownPorts = JSON.stringify(found);
    byId("ports").replaceChildren(...found.map(portRow));
  } catch (error) {
    byId("preview-news").textContent = error.message;
  }
}

function portRow({ port, url }) {
  return element("li", {}, element("span", {}, url), element("button", { onclick: () => openPreview(port) }, `Open port ${port}`));
}

async function openPreview(port) {
  try {
    window.open((await api("POST", `previews/${port}`)).url, "_blank", "noopener,noreferrer");
  } catch (error) {
    byId("preview-news").textContent = error.message;
  }
}

setInterval(() => byId("previews").hidden || document.hidden || showPreviews(), 2000);
