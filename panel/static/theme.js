// Not a module, so that it runs before the first paint. With no choice, the system's theme holds.
document.documentElement.dataset.theme = localStorage.theme ?? "";
