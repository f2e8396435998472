// Runs before the first paint, so that a chosen theme does not flash.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

// Unlike a cookie, this storage is out of reach of the other ports of this host.
const given = document.querySelector("meta[name=console-key]");
if (given) localStorage.setItem("key", given.content);
given?.remove();
