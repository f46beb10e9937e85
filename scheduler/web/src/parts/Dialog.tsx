import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Action } from "../api/live";
import { here, replaceWith } from "../routes";
import { DeliberateButton } from "./Deliberate";
import { Refused } from "./Notice";

/** A dialog is open while the URL has `do`. */
export const closeDialog = (): void => replaceWith(here({ do: null, of: null, from: null }));

interface DialogProps {
  title: string;
  action: Action;
  confirm: string;
  /** What confirming agrees to, as far as that can change while the dialog is open. */
  subject: unknown;
  /** Without it the dialog cannot be confirmed yet. */
  work?: () => Promise<unknown>;
  risky?: boolean;
  children: ComponentChildren;
}

export function Dialog({ title, action, confirm, subject, work, risky, children }: DialogProps): JSX.Element {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    return () => dialog?.close(); // Which gives the focus back.
  }, []);
  const submit = (event: Event): void => {
    event.preventDefault();
    if (work) action.start(work);
  };
  return (
    <dialog ref={element} onCancel={closeDialog} aria-labelledby="dialog-title">
      <form onSubmit={submit}>
        <h2 id="dialog-title">{title}</h2>
        <div class="dialog-body" tabIndex={0}>
          {children}
        </div>
        <footer>
          <Refused error={action.error} />
          <div class="actions">
            <button type="button" onClick={closeDialog}>
              Close
            </button>
            <DeliberateButton subject={subject} class={risky ? "risky" : "primary"} disabled={!work || action.busy}>
              {confirm}
            </DeliberateButton>
          </div>
        </footer>
      </form>
    </dialog>
  );
}
