// A task's error, and what to do about it from the page. docs/cli.md lists the types.

import type { JSX } from "preact";
import { useMay } from "../api/session";
import type { Failure, Task } from "../api/types";
import { sentence } from "../format";
import { Notice } from "../parts/Notice";
import { Message } from "../parts/Value";

const FIX_THE_FILE = "Correct the DAG file, then Clear. Recorded steps that it leaves unchanged replay.";

const ADVICE: Partial<Record<string, string>> = {
  UnsupportedToolDeferralError:
    "Review the request, and the task goes on from there. To have such tasks wait instead of fail, set `on_interrupt: wait` in the file and Clear.",
  ToolOutcomeUnknownError: "Look in the receiving system for the call, then review the request and say whether it ran.",
  InterruptTimeoutError: "Retry to ask again.",
  RejectedError: "A retry replays the rejection. To be asked again, Clear from that step.",
  GuardrailBlockedError:
    "Check the text that was blocked. If the guardrail is too strict, change it in the file and Clear.",
  LimitExceededError: "Retry renews the limits. To raise them, change the file and Clear.",
  ChildRunError: "Open the child run for its error. Retry here retries that same run.",
  InstancesFailedError: "Open the failed instances for their errors. Retry takes only those.",
  MarkedFailedError: "A person marked it as failed. Retry or Clear runs it again.",
  MaskedSecretError: "Keep the secret out of that text, or read the variable as env.NAME, then Clear.",
  MissingSecretError: "Set the variable for the daemon and reload it, then Retry.",
  ExpressionError: FIX_THE_FILE,
  ConfigurationError: FIX_THE_FILE,
  PayloadTooLargeError: FIX_THE_FILE,
};

function adviceOn({ type, retryable }: Failure, kind: Task["kind"]): string {
  if (kind === "ask" && type === "RejectedError") return "Retry to ask again.";
  const first = retryable
    ? "This may pass, so Retry."
    : "Remove the cause, then Retry; or Clear, if it was in the DAG file.";
  const then =
    kind === "agent"
      ? "Recorded answers replay, and finished side effects are not repeated."
      : "The task then runs from its start, and only the steps that it recorded replay.";
  return ADVICE[type] ?? `${first} ${then}`;
}

export function TaskFailure({ task, isUndone }: { task: Task; isUndone: boolean }): JSX.Element | null {
  const isAdmin = useMay("admin");
  if (!task.error) return null;
  return (
    <Notice tone="failed" title={task.error.type}>
      <p>
        <Message text={sentence(task.error.message)} />
      </p>
      {task.state === "failed" && task.kind !== "undo" && (
        <p class="advice">
          <b>What next.</b> <Message text={adviceOn(task.error, task.kind)} />{" "}
          {isUndone && "A call that was undone is made again. "}
          {!isAdmin && "Retry and Clear need an admin’s token."}
        </p>
      )}
    </Notice>
  );
}
