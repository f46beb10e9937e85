// A task's ledger: every call that is not a read.

import type { JSX } from "preact";
import type { Effect, Step, TaskState } from "../api/types";
import { visible } from "../format";
import { Icon } from "../parts/Icon";
import { Empty, Loaded } from "../parts/Notice";
import { Value } from "../parts/Value";
import { Windowed } from "../parts/Windowed";
import { taskLink } from "../routes";
import type { TaskProps } from "./TaskView";
import { useJournal } from "./journal";

const STATES: Record<Effect["state"], [TaskState, string]> = {
  in_flight: ["running", "under way"],
  done: ["success", "done"],
  none: ["cancelled", "did not act"],
  failed: ["failed", "failed, may have acted"],
  unknown: ["waiting", "outcome unknown"],
  undoing: ["waiting", "undo sent"],
  undone: ["cancelled", "undone"],
};

interface EffectRowProps {
  effect: Effect;
  href: string;
  isUndo: boolean;
  /** A call that was made within it has been undone, which the ledger holds as a failure. */
  isPartlyUndone: boolean;
}

function EffectRow({ effect, href, isUndo, isPartlyUndone }: EffectRowProps): JSX.Element {
  const [tone, label] = isPartlyUndone ? (["cancelled", "undone in part"] as const) : STATES[effect.state];
  return (
    <div class="row effect-row" role="listitem">
      <div class="name">
        <a href={href}>
          {isUndo && "undo of "}
          {visible(effect.tool)}
        </a>
        <small>
          step {effect.step}
          {effect.left_over && ", left over"}
          {effect.retired && ", may run again"}
        </small>
      </div>
      <div>
        <span class="badge" data-state={tone}>
          <Icon name={tone} />
          {label}
        </span>
      </div>
      <Value of={JSON.stringify(effect.arguments)} />
    </div>
  );
}

export function Effects({ run, task }: TaskProps): JSX.Element {
  const stepLink = (step: number): string => taskLink(run.run_id, task.id, { view: "transcript", step });
  const isPartlyUndone = ({ step, state }: Effect, steps: Step[]): boolean =>
    state === "failed" && steps.some((each) => (each.resends ?? each.step) === step && each.outcome === "succeeded");
  return (
    <section class="card">
      <Loaded from={useJournal(run.run_id, task.id)}>
        {({ effects, steps }) =>
          effects.length === 0 && task.kind === "undo" ? (
            <Empty icon="undo" title="No undo was sent" />
          ) : effects.length === 0 ? (
            <Empty icon="tool" title="No effects recorded">
              Every call that is not a read is listed here. A command or an HTTP task counts as a read, and runs again
              each time, unless it declares an <code>effect</code>.
            </Empty>
          ) : (
            <Windowed
              label="Effects"
              items={effects}
              rowHeight={62}
              row={(each) => (
                <EffectRow
                  key={each.step}
                  effect={each}
                  href={stepLink(each.step)}
                  isUndo={task.kind === "undo"}
                  isPartlyUndone={isPartlyUndone(each, steps)}
                />
              )}
            />
          )
        }
      </Loaded>
    </section>
  );
}
