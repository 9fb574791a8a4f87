// Light, dark, or as the system has it. The choice belongs to the browser.

const name = "vantage-theme";

export const theme = () => localStorage.getItem(name) ?? "system";

export function setTheme(chosen = theme()) {
  localStorage.setItem(name, chosen);
  document.documentElement.dataset.theme = chosen;
}
