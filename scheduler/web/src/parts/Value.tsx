// What models, tools and users wrote. It only ever becomes text nodes: no markup, no Markdown and no links.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { isObject } from "../api/json";
import { asText, count, visible } from "../format";

const FOLDED_CHARACTERS = 900;
const FOLDED_LINES = 12;
const MORE_CHARACTERS = 200_000;

function foldAt(text: string): number {
  return text.slice(0, FOLDED_CHARACTERS).split("\n", FOLDED_LINES).join("\n").length;
}

interface ValueProps {
  of: unknown;
  /** In the page's own typeface. */
  prose?: boolean;
  /** Not folded, but for what is too long for a browser to lay out at once. */
  whole?: boolean;
}

export function Value({ of, prose, whole }: ValueProps): JSX.Element {
  const [opened, setOpened] = useState(whole ? 1 : 0);
  const text = asText(of, 2).replace(/\n$/, "");
  const shown = opened > 0 ? opened * MORE_CHARACTERS : foldAt(text);
  return (
    <div class={prose ? "value prose" : "value"}>
      <pre>{text === "" ? <i class="faint">empty</i> : visible(text.slice(0, shown))}</pre>
      {text.length > shown && (
        <button type="button" class="more" onClick={() => setOpened(opened + 1)}>
          Show more ({count(text.length - shown, "character")} left)
        </button>
      )}
    </div>
  );
}

// A text that reads like a number or a flag keeps its quotes.
const isAmbiguous = (value: unknown): boolean =>
  typeof value === "string" && /^\s|\s$|^(|true|false|null|-?[\d.eE+-]+)$|^"/.test(value);

/** An argument's value, whole. */
export function Exact({ of }: { of: unknown }): JSX.Element {
  return <Value of={isAmbiguous(of) && !asText(of).includes("\n") ? JSON.stringify(of) : of} whole />;
}

/** An object's members as rows, whole. With `against`, those that differ from it are marked. */
export function Members({ of, against }: { of: unknown; against?: unknown }): JSX.Element {
  if (!isObject(of)) return <Value of={of} whole />;
  if (Object.keys(of).length === 0) return <p class="faint">None.</p>;
  const differs = (name: string): boolean =>
    isObject(against) && JSON.stringify(against[name]) !== JSON.stringify(of[name]);
  return (
    <dl class="members">
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          <dt>
            {visible(name)}{" "}
            {differs(name) && (
              <span class="badge" data-state="waiting">
                differs
              </span>
            )}
          </dt>
          <dd>
            <Exact of={value} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** A message of the engine's, which puts commands and keys in backquotes. */
export function Message({ text }: { text: string }): JSX.Element {
  const parts = visible(text).split(/`([^`\n]+)`/);
  return (
    <span class="message">
      {parts.map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part))}
    </span>
  );
}
