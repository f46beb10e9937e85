// The buttons that retry, clear, cancel and resume, for a run or for one of its tasks.

import type { JSX } from "preact";
import { useMay } from "../api/session";
import type { Run, Task } from "../api/types";
import { Icon } from "../parts/Icon";
import { here, useRoute } from "../routes";
import { CancelDialog, ReopenDialog, ResumeDialog } from "./Dialogs";

function canRetry({ state, instance_counts: counts }: Task): boolean {
  return state === "failed" || state === "cancelled" || (counts?.failed ?? counts?.cancelled) !== undefined;
}

/** Only its program can give a library's run a new definition, or carry it on. */
export const useMayClear = (run: Run): boolean => useMay("admin") && run.driver === "dag";

export function RunActions({ run, task }: { run: Run; task?: Task }): JSX.Element | null {
  const wanted = useRoute().query.do;
  const mayClear = useMayClear(run);
  if (!useMay("admin") || run.purged_at !== null) return null;
  const isStranded = run.held || (!run.active && (run.state === "running" || run.state === "queued"));
  const id = run.run_id;
  return (
    <>
      {!task && mayClear && isStranded && (
        <a class="button" href={here({ do: "resume" })}>
          <Icon name="play" />
          Resume
        </a>
      )}
      {(task ? [task] : run.tasks).some(canRetry) && (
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
      {wanted === "cancel" && <CancelDialog runId={id} />}
      {wanted === "resume" && <ResumeDialog run={run} />}
    </>
  );
}
