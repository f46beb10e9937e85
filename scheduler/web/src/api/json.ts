// JSON with 64-bit integers. A rounded order number must never be shown to an approver, nor sent back.

interface ExactJson {
  rawJSON?: (source: string) => unknown;
  isRawJSON?: (value: unknown) => boolean;
}
const exact = JSON as ExactJson;

function keepExact(_key: string, value: unknown, context?: { source?: string }): unknown {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (exact.rawJSON && context?.source) return exact.rawJSON(context.source);
  throw new Error("This browser would round a large number here. Update it, or use the command line.");
}

export function parseJson(text: string): unknown {
  const mayRound = /\d{16}|\d[eE]\+?\d+\s*(?:[,\]}]|$)/.test(text);
  return JSON.parse(text, mayRound ? keepExact : undefined);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !exact.isRawJSON?.(value);
}

/** The object or list that a text holds, or else the text. */
export function structureOf(text: string): unknown {
  try {
    return /^\s*[[{]/.test(text) ? parseJson(text) : text;
  } catch {
    return text;
  }
}
