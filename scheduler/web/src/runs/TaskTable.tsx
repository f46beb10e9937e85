import type { JSX } from "preact";
import type { Task, TaskState } from "../api/types";
import { number, oneLine, visible } from "../format";
import { Search, StateFilter, useSearch } from "../parts/Controls";
import { Empty } from "../parts/Notice";
import { InstanceTally, StateBadge, TASK_STATES, shownState } from "../parts/State";
import { Took } from "../parts/Time";
import { Windowed } from "../parts/Windowed";
import { taskLink, useRoute } from "../routes";

function TaskRow({ runId, task }: { runId: string; task: Task }): JSX.Element {
  const note = task.error ? `${task.error.type}: ${task.error.message}` : task.reason;
  const tokens = task.usage.input_tokens + task.usage.output_tokens;
  return (
    <div class="row task-row" role="listitem">
      <div class="name">
        <a href={taskLink(runId, task.id)}>{visible(task.id)}</a>
        {task.instance_counts ? <InstanceTally task={task} /> : note && <small>{oneLine(note)}</small>}
      </div>
      <div>
        <StateBadge state={shownState(task)} />
      </div>
      <div data-label="Attempts">{task.instance_counts ? "–" : task.attempts}</div>
      <div data-label="Duration">
        <Took of={task} />
      </div>
      <div data-label="Tokens">{tokens > 0 ? number(tokens) : <span class="faint">–</span>}</div>
    </div>
  );
}

export function TaskTable({ runId, tasks }: { runId: string; tasks: Task[] }): JSX.Element {
  const { state } = useRoute().query;
  const search = useSearch();
  const counts = TASK_STATES.map((each): [TaskState, number] => [
    each,
    tasks.filter((task) => shownState(task) === each).length,
  ]);
  const shown = tasks.filter(
    (task) => (!state || shownState(task) === state) && task.id.toLowerCase().includes(search),
  );
  return (
    <>
      <div class="toolbar">
        <StateFilter counts={counts.filter(([each, amount]) => amount > 0 || each === state)} />
        <Search label="Find by id" />
      </div>
      <section class="card">
        {shown.length === 0 ? (
          <Empty icon="search" title={tasks.length > 0 ? "Nothing matches" : "None so far"} />
        ) : (
          <>
            <div class="row task-row row-head" aria-hidden="true">
              {["Task", "State", "Attempts", "Duration", "Tokens"].map((name) => (
                <div key={name}>{name}</div>
              ))}
            </div>
            <Windowed
              label="Tasks"
              items={shown}
              rowHeight={46}
              row={(task) => <TaskRow key={task.id} runId={runId} task={task} />}
            />
          </>
        )}
      </section>
    </>
  );
}
