// A task's ledger: every call that is not a read.

import type { JSX } from "preact";
import type { Effect, TaskState } from "../api/types";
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
};

function EffectRow({ effect, href }: { effect: Effect; href: string }): JSX.Element {
  const [tone, label] = STATES[effect.state];
  return (
    <div class="row effect-row" role="listitem">
      <div class="name">
        <a href={href}>{visible(effect.tool)}</a>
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
  return (
    <section class="card">
      <Loaded from={useJournal(run.run_id, task.id)}>
        {({ effects }) =>
          effects.length === 0 ? (
            <Empty icon="tool" title="No effects recorded">
              Every call that is not a read is listed here. A command or an HTTP task counts as a read, and runs again
              each time, unless it declares an <code>effect</code>.
            </Empty>
          ) : (
            <Windowed
              label="Effects"
              items={effects}
              rowHeight={62}
              row={(each) => <EffectRow key={each.step} effect={each} href={stepLink(each.step)} />}
            />
          )
        }
      </Loaded>
    </section>
  );
}
