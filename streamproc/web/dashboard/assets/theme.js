// Light or dark: as the system has it, until the reader chooses. Sends "themechange" to the window.

import { el } from "./dom.js";

const CHOICE = "streamproc-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const probe = el("span", { hidden: true });

const system = () => (systemIsDark.matches ? "dark" : "light");

export function startTheme(button) {
  const current = () => localStorage.getItem(CHOICE) ?? system();
  const other = () => (current() === "dark" ? "light" : "dark");
  const apply = () => {
    document.documentElement.style.colorScheme = current();
    button.textContent = current() === "dark" ? "Light" : "Dark";
    button.ariaLabel = `${button.textContent} theme`;
    dispatchEvent(new Event("themechange"));
  };
  button.addEventListener("click", () => {
    if (other() === system()) localStorage.removeItem(CHOICE);
    else localStorage.setItem(CHOICE, other());
    apply();
  });
  systemIsDark.addEventListener("change", apply);
  document.body.append(probe);
  apply();
}

/** One of the style sheet's colours, as a canvas takes it. */
export function colour(name, opacity = 1) {
  probe.style.color = `var(--${name})`;
  const [red, green, blue] = getComputedStyle(probe).color.match(/[\d.]+/g);
  return `rgb(${red} ${green} ${blue} / ${opacity})`;
}
