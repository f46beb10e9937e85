// A dry run: what would replay, what would be asked again, and which effects are at stake.

import type { JSX } from "preact";
import type { Live } from "../api/live";
import type { DryRun, TaskForecast, TaskState } from "../api/types";
import { sentence, count, number, oneLine, ranges, visible } from "../format";
import { Fact } from "../parts/Heading";
import { Loaded, Notice, Refused } from "../parts/Notice";
import { StateBadge } from "../parts/State";
import { Message } from "../parts/Value";
import { Windowed } from "../parts/Windowed";

type Fate = TaskForecast["effects"][number]["fate"];

const FATES: Record<Fate, { label: string; tone: TaskState; meaning: string }> = {
  replays: {
    label: "recorded",
    tone: "success",
    meaning: "Its recorded result or error is used. It does not run again.",
  },
  left_over: {
    label: "left over",
    tone: "queued",
    meaning: "If it succeeded, it is reused when asked for with the same arguments. Any other try needs approval.",
  },
  may_repeat: { label: "may repeat", tone: "failed", meaning: "It runs a second time if it is asked for." },
  runs_again: {
    label: "resent",
    tone: "running",
    meaning: "It may have acted, and is sent again when the task goes on.",
  },
  held: {
    label: "unknown",
    tone: "waiting",
    meaning: "It may have run, and holds the task until a person resolves it.",
  },
  undone: {
    label: "undone",
    tone: "running",
    meaning: "It was taken back. If it is asked for, it is made again, with a new idempotency key.",
  },
  in_flight: {
    label: "under way",
    tone: "waiting",
    meaning: "If it outlasts the grace period, its outcome is unknown.",
  },
};

const NAMES_SHOWN = 12;
const atRisk = (task: TaskForecast): number => task.effects.filter(({ fate }) => fate !== "replays").length;

function Names({ label, names }: { label: string; names: string[] }): JSX.Element | null {
  if (names.length === 0) return null;
  const more = names.length > NAMES_SHOWN ? ` and ${number(names.length - NAMES_SHOWN)} more` : "";
  return (
    <p>
      <b>{label}</b> {visible(names.slice(0, NAMES_SHOWN).join(", "))}
      {more}
    </p>
  );
}

function TaskOutlook({ task, stops }: { task: TaskForecast; stops?: boolean }): JSX.Element {
  return (
    <div class="outlook" role="listitem">
      <h4>
        {visible(task.id)} <StateBadge state={task.state} />
      </h4>
      {task.replayed.length > 0 && (
        <p>
          <b>{stops ? "Keeps" : "Replays"}</b> step{task.replayed.length > 1 && "s"} {ranges(task.replayed)}
          {!task.certain && !stops && ", as far as its inputs stay the same"}
        </p>
      )}
      {task.reasons.map((reason) => (
        <p key={reason}>{sentence(visible(reason))}</p>
      ))}
      <Names label="Goes on with" names={task.next} />
      {!stops && !task.certain && !task.runs_anew && task.next.length === 0 && <p>Runs again when its turn comes</p>}
      {task.runs_anew && (
        <p class="stake">
          <span class="badge" data-state="waiting">
            runs again
          </span>
          <small>
            <Message text="It declares no `effect`, so whatever it does, it does again." />
          </small>
        </p>
      )}
      {task.error && (
        <p>
          <b>Fails with</b> {task.error.type}
        </p>
      )}
      {task.effects.map(({ step, tool, arguments: given, fate }) => (
        <p key={step} class="stake">
          <span class="badge" data-state={FATES[fate].tone}>
            {FATES[fate].label}
          </span>
          <span>
            Step {step}:{" "}
            <code>
              {visible(tool)} {oneLine(given)}
            </code>
            <small>{FATES[fate].meaning}</small>
          </span>
        </p>
      ))}
    </div>
  );
}

function Outlook({ dryRun, stops }: { dryRun: DryRun; stops?: boolean }): JSX.Element {
  const total = (of: (task: TaskForecast) => number): number => dryRun.tasks.reduce((sum, task) => sum + of(task), 0);
  const repeats = total((task) => task.effects.filter(({ fate }) => fate === "may_repeat").length);
  return (
    <>
      <dl class="facts card">
        <Fact name={stops ? "Tasks stopped" : "Tasks"}>{number(dryRun.tasks.length)}</Fact>
        <Fact name={stops ? "Steps kept" : "Steps replayed"}>{number(total((task) => task.replayed.length))}</Fact>
        {!stops && <Fact name="Steps superseded">{number(total((task) => task.superseded.length))}</Fact>}
        <Fact name="Recorded effects at stake">{number(total(atRisk))}</Fact>
        {!stops && (
          <Fact name="Commands and requests run again">{number(total((task) => Number(task.runs_anew)))}</Fact>
        )}
      </dl>
      {repeats > 0 && <Notice tone="failed" title={`${count(repeats, "finished call")} may run a second time`} />}
      {dryRun.warnings.map((warning) => (
        <Notice key={warning} tone="pending">
          <Message text={sentence(warning)} />
        </Notice>
      ))}
      <Windowed
        label="Tasks affected"
        items={dryRun.tasks.toSorted((a, b) => atRisk(b) - atRisk(a) || b.reasons.length - a.reasons.length)}
        rowHeight={80}
        row={(task) => <TaskOutlook key={task.id} task={task} stops={stops} />}
      />
      <Names label="Decided anew:" names={dryRun.recomputed} />
      <Names label="New in the file:" names={dryRun.added} />
      <Names label="No longer in the file, so skipped:" names={dryRun.removed} />
    </>
  );
}

export function Forecast({ of, stops }: { of: Live<DryRun>; stops?: boolean }): JSX.Element {
  return (
    <section class="forecast" aria-label="Dry run">
      <h3>What would happen</h3>
      {of.error ? (
        <Refused error={of.error} />
      ) : (
        <Loaded from={of}>{(dryRun) => <Outlook dryRun={dryRun} stops={stops} />}</Loaded>
      )}
    </section>
  );
}
