// The buttons that retry, clear, cancel and resume, for a run or for one of its tasks.

import type { JSX } from "preact";
import { useMay } from "../api/session";
import type { Run, Task } from "../api/types";
import { Icon } from "../parts/Icon";
import { here, useRoute } from "../routes";
import { CancelDialog, ReopenDialog, ResumeDialog } from "./Dialogs";

function canRetry({ kind, state, instance_counts: counts }: Task): boolean {
  if (kind === "undo") return false;
  return state === "failed" || state === "cancelled" || (counts?.failed ?? counts?.cancelled) !== undefined;
}

/** The task that undoes a run is never retried or cleared, and no other is until it has ended. */
const mayReopen = (run: Run, task?: Task): boolean =>
  task?.kind !== "undo" && !(run.undo !== undefined && run.ended_at === null);

/** Only its program can give a library's run a new definition, or carry it on. */
export const useMayClear = (run: Run, task?: Task): boolean =>
  useMay("admin") && run.driver === "dag" && mayReopen(run, task);

export function RunActions({ run, task }: { run: Run; task?: Task }): JSX.Element | null {
  const wanted = useRoute().query.do;
  const mayClear = useMayClear(run, task);
  if (!useMay("admin") || run.purged_at !== null) return null;
  const isStranded = run.held || (!run.active && (run.state === "running" || run.state === "queued"));
  const id = run.run_id;
  return (
    <>
      {!task && run.driver === "dag" && isStranded && (
        <a class="button" href={here({ do: "resume" })}>
          <Icon name="play" />
          Resume
        </a>
      )}
      {mayReopen(run, task) && (task ? [task] : run.tasks).some(canRetry) && (
        <a class="button" href={here({ do: "retry" })}>
          <Icon name="up_for_retry" />
          Retry
        </a>
      )}
      {mayClear && (
        <a class="button" href={here({ do: "clear" })}>
          <Icon name="clear" />
          Clear
        </a>
      )}
      {!task && run.ended_at === null && (
        <a class="button" href={here({ do: "cancel" })}>
          <Icon name="cancelled" />
          Cancel
        </a>
      )}
      {(wanted === "retry" || wanted === "clear") && <ReopenDialog key={wanted} verb={wanted} runId={id} task={task} />}
      {wanted === "cancel" && <CancelDialog runId={id} undo={run.undo} />}
      {wanted === "resume" && <ResumeDialog run={run} />}
    </>
  );
}
