// What keeps a run from going on, or went wrong in it.

import type { JSX } from "preact";
import type { Interrupt, Run } from "../api/types";
import { sentence, count, oneLine } from "../format";
import { excerptOf, question } from "../inbox/question";
import { Notice } from "../parts/Notice";
import { Message } from "../parts/Value";
import { requestLink, taskLink } from "../routes";
import { UndoNotice } from "./UndoNotice";

const MOST_SHOWN = 3;

export function OpenRequests({ interrupts }: { interrupts: Interrupt[] }): JSX.Element | null {
  const [first] = interrupts;
  if (!first) return null;
  const only = interrupts.length === 1;
  return (
    <Notice
      tone="waiting"
      title={only ? question(first) : `${count(interrupts.length, "request")} wait for a person`}
      actions={
        <a class="button primary" href={requestLink(first.id, { dag: only ? null : first.dag })}>
          Review
        </a>
      }
    >
      {only && <code>{excerptOf(first, 140)}</code>}
    </Notice>
  );
}

export function RunNotices({ run }: { run: Run }): JSX.Element {
  const failed = run.tasks.filter((task) => task.state === "failed");
  const undelivered = (run.notifications ?? []).filter((each) => each.error ?? each.template_error);
  return (
    <>
      {run.failure && (
        <Notice tone="failed" title={run.failure.type}>
          <Message text={sentence(run.failure.message)} />
        </Notice>
      )}
      {run.reason !== null && !(run.state === "waiting" && run.interrupts.length > 0) && (
        <Notice tone="pending">
          <Message text={sentence(run.reason)} />
        </Notice>
      )}
      {run.undo && <UndoNotice runId={run.run_id} undo={run.undo} />}
      <OpenRequests interrupts={run.interrupts} />
      {failed.slice(0, MOST_SHOWN).map(({ id, error }) => (
        <Notice
          key={id}
          tone="failed"
          title={error ? `${id} failed with ${error.type}` : `${id} failed`}
          actions={
            <a class="button" href={taskLink(run.run_id, id)} aria-label={`Open ${id}`}>
              Open
            </a>
          }
        >
          {error && <Message text={oneLine(error.message, 160)} />}
        </Notice>
      ))}
      {failed.length > MOST_SHOWN && (
        <Notice tone="failed" title={`${count(failed.length - MOST_SHOWN, "more task")} failed`} />
      )}
      {undelivered.length > 0 && (
        <Notice tone="pending" title={`${count(undelivered.length, "notification")} did not go out as written`}>
          <Message text={(undelivered[0]?.error ?? undelivered[0]?.template_error)?.message ?? ""} />
        </Notice>
      )}
    </>
  );
}
