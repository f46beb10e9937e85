import type { ComponentChildren, JSX } from "preact";
import type { TaskState } from "../api/types";
import { number, words } from "../format";
import { here, replaceWith, useRoute } from "../routes";
import { Icon } from "./Icon";

/** What is typed in the view's Search, in lower case. */
export const useSearch = (): string => (useRoute().query.q ?? "").trim().toLowerCase();

export function Search({ label }: { label: string }): JSX.Element {
  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={useRoute().query.q ?? ""}
        onInput={(event) => replaceWith(here({ q: event.currentTarget.value }))}
      />
    </label>
  );
}

export function StateFilter({ counts }: { counts: [TaskState, number][] }): JSX.Element {
  const chosen = useRoute().query.state;
  return (
    <nav class="chips" aria-label="Filter by state">
      <a href={here({ state: null, cursor: null })} aria-current={!chosen}>
        all <b>{number(counts.reduce((sum, [, amount]) => sum + amount, 0))}</b>
      </a>
      {counts.map(([state, amount]) => (
        <a key={state} href={here({ state, cursor: null })} aria-current={state === chosen} data-state={state}>
          <Icon name={state} />
          {words(state)} <b>{number(amount)}</b>
        </a>
      ))}
    </nav>
  );
}

export function Paging({ next }: { next: string | null }): JSX.Element | null {
  const { cursor } = useRoute().query;
  if (!cursor && next === null) return null;
  return (
    <nav class="paging" aria-label="Pages">
      {cursor && (
        <a class="button" href={here({ cursor: null })}>
          Newest
        </a>
      )}
      {next !== null && (
        <a class="button" href={here({ cursor: next })}>
          Older
        </a>
      )}
    </nav>
  );
}

export function Check(props: { on: boolean; set: (on: boolean) => void; children: ComponentChildren }): JSX.Element {
  return (
    <label class="check">
      <input type="checkbox" checked={props.on} onChange={(event) => props.set(event.currentTarget.checked)} />
      <span>{props.children}</span>
    </label>
  );
}

interface FieldProps {
  label: string;
  hint?: string;
  value: string;
  set: (value: string) => void;
  /** Of a one-line input. Without it the field grows with its text. */
  type?: "text" | "date" | "number" | "password";
  code?: boolean;
  required?: boolean;
}

export function Field({ label, hint, value, set, type, code, required }: FieldProps): JSX.Element {
  const shared = {
    value,
    required,
    class: code ? "code" : undefined,
    spellcheck: !code,
    autocapitalize: code ? ("off" as const) : undefined,
    onInput: (event: { currentTarget: { value: string } }) => set(event.currentTarget.value),
  };
  return (
    <label class="field">
      <span>
        {label} {hint && <small>{hint}</small>}
      </span>
      {type ? (
        <input type={type} {...shared} />
      ) : (
        <textarea rows={Math.min(12, value.split("\n").length)} {...shared} />
      )}
    </label>
  );
}

export function JumpToEnd(): JSX.Element {
  // Rows take their real height as they come near, which moves the end.
  const jump = (tries: number): void => {
    scrollTo(0, document.documentElement.scrollHeight);
    if (tries > 0) requestAnimationFrame(() => jump(tries - 1));
  };
  return <button onClick={() => jump(12)}>Jump to the end</button>;
}
