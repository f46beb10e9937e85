import type { Usage } from "./api/types";

const NUMBERS = new Intl.NumberFormat();
const COSTS = new Intl.NumberFormat(undefined, { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const SMALL_COSTS = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const MOMENTS = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export const number = (value: number): string => NUMBERS.format(value);
export const count = (value: number, noun: string): string => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
/** Prices have no currency. */
export const cost = (value: number): string => (value < 1 ? SMALL_COSTS : COSTS).format(value);
export const moment = (time: string): string => MOMENTS.format(new Date(time));
export const clock = (time: string): string => CLOCK.format(new Date(time));
export const words = (name: string): string => name.replaceAll("_", " ");
export const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
/** The engine's messages begin in lower case. One that begins with a name stays as it is. */
export const sentence = (text: string): string =>
  /^(a|interrupt|is|it|its|no|param|polls|retries|run|sleeps|step|task|the|there|this|waits) /.test(text)
    ? capital(text)
    : text;
export const tokens = (usage: Usage): string => `${number(usage.input_tokens)} in, ${number(usage.output_tokens)} out`;

const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["m", 60],
  ["s", 1],
] as const;

export function duration(ms: number, parts = 2): string {
  if (ms < 1_000) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 9_950 && parts > 1) return `${(ms / 1_000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1_000);
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  return UNITS.map(([unit, size], index) => [Math.floor((seconds % (UNITS[index - 1]?.[1] ?? Infinity)) / size), unit])
    .slice(first, first + parts)
    .filter(([amount]) => amount !== 0)
    .map((part) => part.join(""))
    .join(" ");
}

export function relative(time: string, now: number): string {
  const ahead = Date.parse(time) - now;
  if (Math.abs(ahead) < 2_000) return "now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead, 1)} ago`;
}

/** "1–3, 7" */
export function ranges(numbers: number[]): string {
  const spans: [number, number][] = [];
  for (const each of numbers.toSorted((a, b) => a - b)) {
    const last = spans.at(-1);
    if (last?.[1] === each - 1) last[1] = each;
    else spans.push([each, each]);
  }
  return spans.map(([first, last]) => (first === last ? `${first}` : `${first}–${last}`)).join(", ");
}

// The joiners that emoji and Persian are written with, in those places only.
const JOINED = /\p{ExtPict}\ufe0f?(?:\u200d(?=\p{ExtPict}))?|\p{sc=Arabic}\u200c(?=\p{sc=Arabic})/u;
const UNSEEN = /[^\P{Cc}\n\t]|[\p{Bidi_Control}\p{Default_Ignorable_Code_Point}\u2028\u2029]/u;
const SPELT_OUT = new RegExp(`${JOINED.source}|(${UNSEEN.source})`, "gu");

/** Spells out what would be invisible or reorder its neighbours, so that a person sees all that they approve. */
export function visible(text: string): string {
  const spell = (found: string, unseen?: string): string =>
    unseen ? `\\u{${(unseen.codePointAt(0) ?? 0).toString(16)}}` : found;
  return text.replaceAll("\r\n", "\n").replace(SPELT_OUT, spell);
}

export const asText = (value: unknown, indent?: number): string =>
  typeof value === "string" ? value : JSON.stringify(value ?? null, null, indent);

export function oneLine(value: unknown, most = 200): string {
  const text = asText(value);
  return visible(text.slice(0, most)).replaceAll("\n", " ") + (text.length > most ? "…" : "");
}
