// Browse, download and upload.
const PIECE_BYTES = 2 * 1024 * 1024;
let folder = "";

const say = (...parts) => byId("file-news").replaceChildren(...parts);
const inFolder = (name) => `${folder.replace(/\/$/, "")}/${name}`;

function sizeOf(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB"][power]}`;
}

async function showFolder(path = folder) {
  try {
    const found = await api("GET", "files", { path });
    folder = found.path;
    const names = folder.split("/").filter(Boolean);
    const step = (name, depth) => element("button", { onclick: () => showFolder(`/${names.slice(0, depth).join("/")}`) }, `${name}/`);
    byId("folders").replaceChildren(...["", ...names].map(step));
    byId("entries").replaceChildren(...found.entries.map(entryRow));
    const more = found.count - found.entries.length;
    say(more ? `${more} more are not shown.` : found.count ? "" : "This folder is empty.");
  } catch (error) {
    say(error.message);
  }
}

function entryRow({ name, is_folder: isFolder, size }) {
  const path = inFolder(name);
  return element(
    "li",
    {},
    element("button", { onclick: () => (isFolder ? showFolder(path) : download(path)) }, isFolder ? `${name}/` : name),
    element("small", {}, isFolder || size === null ? "" : sizeOf(size)),
    element("button", { onclick: () => download(path), ariaLabel: `Download ${name}` }, "Download"),
  );
}

async function download(path) {
  try {
    element("a", { href: (await api("POST", "downloads", { path })).url, download: "" }).click();
  } catch (error) {
    say(error.message);
  }
}

async function upload(file, path, replacing = {}) {
  const id = crypto.randomUUID();
  for (let offset = 0; offset === 0 || offset < file.size; offset += PIECE_BYTES) {
    say(`Uploading ${file.name}: ${sizeOf(offset)} of ${sizeOf(file.size)}`);
    const last = offset + PIECE_BYTES >= file.size && { last: 1 };
    await api("PUT", "files", { path, id, offset, ...last, ...replacing }, file.slice(offset, offset + PIECE_BYTES));
  }
}

const mayReplace = (name) =>
  new Promise((answer) => {
    const choice = (label, value) => element("button", { onclick: () => answer(value) }, label);
    say(`${name} exists.`, choice("Replace it", true), choice("Keep it", false));
  });

async function uploadAll(files) {
  const said = [];
  for (const [file, path] of files.map((each) => [each, inFolder(each.name)])) {
    const outcome = await upload(file, path)
      .catch(async (error) => {
        if (error.status !== 409) throw error;
        return (await mayReplace(file.name)) ? upload(file, path, { replace: 1 }) : "was kept as it is.";
      })
      .catch((error) => `was not uploaded. ${error.message}`);
    said.push(`${file.name} ${outcome ?? "was uploaded."}`);
  }
  await showFolder();
  say(said.join(" "));
}

byId("choose").onclick = () => byId("upload").click();
byId("upload").onchange = ({ target }) => uploadAll([...target.files]).then(() => (target.value = ""));
byId("files").ondragover = (event) => event.preventDefault();
byId("files").ondrop = (event) => {
  event.preventDefault();
  uploadAll([...event.dataTransfer.files]);
};
