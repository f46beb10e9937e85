import { Shared } from "../shared";
import { keep, recall } from "../storage";

const THEMES = ["system", "light", "dark"] as const;
type Theme = (typeof THEMES)[number];

export const theme = new Shared<Theme>(THEMES.find((each) => each === recall("localStorage", "theme")) ?? "system");
document.documentElement.dataset.theme = theme.value;

export function nextTheme(): void {
  theme.set(THEMES[THEMES.indexOf(theme.value) + 1] ?? "system");
  document.documentElement.dataset.theme = theme.value;
  keep("localStorage", "theme", theme.value);
}
