// Every page works without this file. It adds the theme switch, copying, the "/" key and live updates.
"use strict";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme; // before the first paint

function switchTheme() {
  const shown = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = localStorage.theme = shown === "dark" ? "light" : "dark";
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text); // without HTTPS there is no clipboard, and this has to do
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(text.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-theme-switch]")) switchTheme();
  if (target.matches("[data-copy]")) copy(target);
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    document.getElementById("search")?.focus();
  }
  if (event.key === "Escape") document.querySelector(".menu[open] summary")?.click();
});

// An element with data-live="SECONDS" is replaced by its new self for as long as that has the attribute too.
const PATIENCE_MS = 10_000;

async function refresh(shown) {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status >= 500) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById(shown.id);
  if (!fresh) return location.reload();
  const [outage, said] = [document, page].map((each) => each.getElementById("outage"));
  if (!outage.isEqualNode(said)) outage.replaceChildren(...said.childNodes);
  if (fresh.isEqualNode(shown)) return shown;
  const focused = shown.contains(document.activeElement) && document.activeElement.href;
  shown.replaceWith(fresh);
  [...fresh.querySelectorAll("a")].find((link) => link.href === focused)?.focus();
  return fresh;
}

document.addEventListener("DOMContentLoaded", async () => {
  const stale = document.getElementById("stale");
  let shown = document.querySelector("[data-live]");
  let updated = new Date();
  while (shown?.dataset.live) {
    await new Promise((resume) => setTimeout(resume, 1000 * shown.dataset.live));
    if (document.hidden) continue;
    try {
      shown = await refresh(shown);
      updated = new Date();
      stale.hidden = true;
    } catch {
      const text = `The server does not answer, or cannot reach its database. This page is as it was at ${updated.toLocaleTimeString()}, and keeps trying.`;
      if (stale.textContent !== text) stale.textContent = text; // or a screen reader would say it again
      stale.hidden = false;
    }
  }
});
