// When each task ran. `?open=TASK` unfolds the instances of one for_each task.

import type { JSX } from "preact";
import { get } from "../api/client";
import { ofRun } from "../api/events";
import { useLive } from "../api/live";
import type { Run, Task } from "../api/types";
import { duration, number, visible, words } from "../format";
import { Icon } from "../parts/Icon";
import { Refused } from "../parts/Notice";
import { instanceTotal, shownState } from "../parts/State";
import { Took, lengthOf, useNow } from "../parts/Time";
import { Windowed } from "../parts/Windowed";
import { here, taskLink, useRoute } from "../routes";

interface Scale {
  start: number;
  length: number;
  now: number;
}

export async function readInstances(runId: string, group: string): Promise<Task[]> {
  const { tasks } = await get<Run>(["runs", runId], { task: group, omit: "outputs,interrupts" });
  return tasks.filter((task) => task.parent === group);
}

function TimelineRow(props: { runId: string; task: Task; scale: Scale; isOpen: boolean }): JSX.Element {
  const { runId, task, scale, isOpen } = props;
  const state = shownState(task);
  const share = (ms: number): string => `${Math.max(0, Math.min(100, (100 * ms) / scale.length))}%`;
  return (
    <div class={task.parent ? "lane instance" : "lane"} role="listitem" data-state={state}>
      <div class="lane-name">
        <Icon name={state} />
        <a class="quiet" href={taskLink(runId, task.id)}>
          {visible(task.id)}
        </a>
        {instanceTotal(task) > 0 && (
          <a
            class="fold"
            href={here({ open: isOpen ? null : task.id })}
            aria-expanded={isOpen}
            aria-label={`${number(instanceTotal(task))} instances of ${task.id}`}
          >
            <Icon name="right" />
            {number(instanceTotal(task))}
          </a>
        )}
      </div>
      <div class="track">
        {task.started_at !== null && (
          <span
            style={{ left: share(Date.parse(task.started_at) - scale.start), width: share(lengthOf(task, scale.now)) }}
          />
        )}
      </div>
      <small>
        <span class="lane-state">{words(state)}</span> {task.started_at !== null && <Took of={task} />}
      </small>
    </div>
  );
}

export function Timeline({ run }: { run: Run }): JSX.Element {
  const now = useNow();
  const { open } = useRoute().query;
  const instances = useLive(
    [run.run_id, open],
    async () => (open ? readInstances(run.run_id, open) : []),
    ofRun(run.run_id),
  );
  // After a clear, the time before the earliest task that stands would be empty.
  const starts = run.tasks.flatMap((task) => (task.started_at === null ? [] : [Date.parse(task.started_at)]));
  const start = starts.reduce((a, b) => Math.min(a, b), Date.parse(run.ended_at ?? "") || now);
  const length = Math.max(1, (run.ended_at === null ? now : Date.parse(run.ended_at)) - start);
  const rows = run.tasks.flatMap((task) => (task.id === open ? [task, ...(instances.data ?? [])] : [task]));
  return (
    <section class="card timeline">
      <Refused error={instances.error} />
      <div class="lane row-head" aria-hidden="true">
        <div>Task</div>
        <div class="axis">
          {[0, 1, 2, 3].map((quarter) => (
            <span key={quarter}>{quarter === 0 ? "0" : duration((length * quarter) / 4)}</span>
          ))}
        </div>
        <div>{duration(length)}</div>
      </div>
      <Windowed
        label="Timeline"
        items={rows}
        rowHeight={36}
        row={(task) => (
          <TimelineRow
            key={task.id}
            runId={run.run_id}
            task={task}
            scale={{ start, length, now }}
            isOpen={task.id === open}
          />
        )}
      />
    </section>
  );
}
