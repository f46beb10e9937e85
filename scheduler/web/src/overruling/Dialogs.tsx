// Retry, clear and cancel can be confirmed only once the dry run of the very same request is on the screen.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { BRIEF, post } from "../api/client";
import { ofRun } from "../api/events";
import { type Live, useAction, useLive } from "../api/live";
import type { DryRun, Reopening, Run, Task, Undo } from "../api/types";
import { capital, sentence, visible } from "../format";
import { Check, Field } from "../parts/Controls";
import { Dialog, closeDialog } from "../parts/Dialog";
import { Message } from "../parts/Value";
import { useRoute } from "../routes";
import { Forecast } from "./Forecast";

const carryOut = (runId: string, verb: string, request: Reopening) => () =>
  post(["runs", runId, verb], { ...request, omit: BRIEF }).then(closeDialog);

/** What a dry run foresees that a person might not want. */
const surprisesOf = ({ added, removed, tasks }: DryRun): string[] => [
  ...added.map((id) => `added ${id}`),
  ...removed.map((id) => `removed ${id}`),
  ...tasks.flatMap(({ id, state, reasons, effects }) => [
    ...(state === "failed" || state === "cancelled" ? reasons.map((reason) => `${id} ${reason}`) : []),
    ...effects.filter(({ fate }) => fate === "may_repeat").map(({ step }) => `${id} repeats ${step}`),
  ]),
];

function useDryRun(runId: string, verb: string, request: Reopening): [Live<DryRun>, (() => Promise<void>) | undefined] {
  const read = (): Promise<DryRun> => post(["runs", runId, verb], { ...request, dry_run: true });
  const dryRun = useLive([runId, verb, request], read, (change) => change.type === "dags" || ofRun(runId)(change));
  const shown = dryRun.error ? undefined : dryRun.data;
  if (!shown) return [dryRun, undefined];
  // No event tells of a file outside the DAG folder.
  const confirm = async (): Promise<void> => {
    const known = new Set(surprisesOf(shown));
    if (surprisesOf(await read()).some((each) => !known.has(each))) {
      throw new Error("What would happen has changed, so nothing was done. Read it again, then confirm.");
    }
    await carryOut(runId, verb, request)();
  };
  return [dryRun, confirm];
}

const MEANINGS = {
  retry: "Runs failed and cancelled tasks again, on the definition that the run was given. Recorded steps replay.",
  clear: "Runs tasks again on the DAG file as it is now. A task that had succeeded asks the model from its first step.",
};

export function ReopenDialog({
  verb,
  runId,
  task,
}: {
  verb: "retry" | "clear";
  runId: string;
  task?: Task;
}): JSX.Element {
  const [flags, setFlags] = useState<Reopening>({});
  const [from, setFrom] = useState(useRoute().query.from ?? "");
  const hasSteps = verb === "clear" && task !== undefined && !task.instance_counts && task.kind !== "value";
  const request = { ...flags, task: task?.id, from_step: hasSteps && from !== "" ? Number(from) : undefined };
  const [dryRun, work] = useDryRun(runId, verb, request);
  const flag = (name: "downstream" | "upstream" | "only_failed" | "repeat_effects", label: string): JSX.Element => (
    <Check on={flags[name] === true} set={(on) => setFlags({ ...flags, [name]: on })}>
      {label}
    </Check>
  );
  const repeats = flags.repeat_effects === true;
  return (
    <Dialog
      title={`${capital(verb)} ${visible(task?.id ?? runId)}`}
      action={useAction()}
      confirm={repeats ? `${capital(verb)} and repeat effects` : capital(verb)}
      subject={[request, dryRun.data && surprisesOf(dryRun.data)]}
      risky={repeats}
      work={work}
    >
      <p class="faint">{MEANINGS[verb]}</p>
      <div class="options">
        {verb === "clear" && flag("only_failed", "Only failed tasks")}
        {flag("downstream", "Also tasks below that already ran")}
        {verb === "clear" && task && flag("upstream", "Also the tasks above")}
        {flag("repeat_effects", "Let finished calls run again")}
        {hasSteps && <Field label="From step" hint="optional" type="number" value={from} set={setFrom} />}
      </div>
      <Forecast of={dryRun} />
    </Dialog>
  );
}

export function CancelDialog({ runId, undo }: { runId: string; undo?: Undo }): JSX.Element {
  const [dryRun, work] = useDryRun(runId, "cancel", {});
  return (
    <Dialog title={`Cancel ${runId}`} action={useAction()} confirm="Cancel the run" subject={runId} risky work={work}>
      <p class="faint">
        Nothing new starts. Calls under way get the grace period, and are then ended.{" "}
        {!undo
          ? "What is done is not undone, and a later retry replays it."
          : undo.state === "requested"
            ? "The undo that was asked for still follows."
            : "The undo stops, and the effects that it has not come to stand."}
      </p>
      <Forecast of={dryRun} stops />
    </Dialog>
  );
}

export function ResumeDialog({ run }: { run: Run }): JSX.Element {
  return (
    <Dialog
      title={`Resume ${run.run_id}`}
      action={useAction()}
      confirm="Resume"
      subject={run.held}
      risky={run.held}
      work={carryOut(run.run_id, "resume", {})}
    >
      <p>The daemon carries the run on from its journal.</p>
      {run.held && (
        <p>
          <Message text={sentence(run.reason ?? "")} />.{" "}
          <strong>A call that was made after the backup will be made again.</strong>
        </p>
      )}
    </Dialog>
  );
}
