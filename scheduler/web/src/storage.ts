// What the browser keeps. It may refuse to, and the page then works until it is closed.

export type Keeping = "localStorage" | "sessionStorage";

export function recall(where: Keeping, name: string): string | null {
  try {
    return window[where].getItem(`perdure.${name}`);
  } catch {
    return null;
  }
}

export function keep(where: Keeping, name: string, value: string | null): void {
  try {
    if (value === null) window[where].removeItem(`perdure.${name}`);
    else window[where].setItem(`perdure.${name}`, value);
  } catch {
    return;
  }
}
