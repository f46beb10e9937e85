import type { JSX } from "preact";

// Strokes on a square of 16.
const PATHS = {
  success: "M3.5 8.5l3 3 6-7",
  failed: "M4.5 4.5l7 7m0-7l-7 7",
  running: "M8 2.5a5.5 5.5 0 1 1-5.5 5.5",
  waiting: "M6 4v8m4-8v8",
  queued: "M3.5 8h.01M8 8h.01M12.5 8h.01",
  pending: "M8 4.5a3.5 3.5 0 1 0 .01 0",
  up_for_retry: "M13 8a5 5 0 1 1-1.7-3.8M12 1.8v3H9",
  cancelled: "M4.5 4.5h7v7h-7z",
  skipped: "M3.5 4.5L7 8l-3.5 3.5m5.5-7L12.5 8 9 11.5",
  upstream_failed: "M8 13V3.5M4 7.5l4-4 4 4",
  dags: "M1.5 6h4v4h-4zM10.5 2h4v4h-4zM10.5 10h4v4h-4zM5.5 8H8m2.5-4H8v8h2.5",
  runs: "M2 4h7M5 8h9M3.5 12h7",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 2h3l1-2H14",
  play: "M5 3l8 5-8 5z",
  clear: "M3 8a5 5 0 1 0 1.7-3.8M4 1.8v3h3",
  model: "M8 2l1.5 4.5L14 8l-4.5 1.5L8 14l-1.5-4.5L2 8l4.5-1.5z",
  tool: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  agent: "M3 6h10v7H3zM8 6V3m-2 6v1m4-1v1",
  approval: "M8 2.5a2.5 2.5 0 1 0 .01 0M3 13.5a5 4 0 0 1 10 0",
  guardrail: "M8 2l5 2v4c0 3-2 5-5 6-3-1-5-3-5-6V4z",
  attachment: "M4 1.5h5l3 3v10H4zM9 1.5v3h3",
  compaction: "M3 8h10M8 1.5v4M6 3.5l2 2 2-2M8 14.5v-4M6 12.5l2-2 2 2",
  undo: "M5.5 3L2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H6",
  search: "M7 2.5a4.5 4.5 0 1 0 .01 0M10.5 10.5L14 14",
  prompt: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3m0 2h.01",
  info: "M8 1.5a6.5 6.5 0 1 0 .01 0M8 7.5V11m0-6h.01",
  fork: "M4 14V2m0 8c0-4 8-1 8-7m-2 1.5L12 2.5l2 2",
  light: "M8 5.5a2.5 2.5 0 1 0 .01 0M8 1v1.5m0 11V15M1 8h1.5m11 0H15M3 3l1 1m8 8l1 1M3 13l1-1m8-8l1-1",
  dark: "M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7z",
  system: "M2 3h12v8H2zM6 14h4",
  leave: "M6.5 2.5H3v11h3.5M7 8h7m-3-3l3 3-3 3",
  right: "M6 3.5L10.5 8 6 12.5",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  edit: "M2.5 13.5l.7-3.2L11 2.5 13.5 5l-7.8 7.8z",
};

export type IconName = keyof typeof PATHS;

/** A decoration. The text beside it, or a label on what holds it, says what it means. */
export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
