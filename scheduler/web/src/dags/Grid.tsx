// A DAG's recent runs side by side: a column for each run, and a row for each task.

import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { get } from "../api/client";
import { ofDag } from "../api/events";
import { useLive } from "../api/live";
import type { Run, RunPage, RunSummary, Task } from "../api/types";
import { count, duration, moment, words } from "../format";
import { Icon } from "../parts/Icon";
import { Empty, Loaded } from "../parts/Notice";
import { StateCell, TASK_STATES, shownState } from "../parts/State";
import { lengthOf } from "../parts/Time";
import { runLink, taskLink } from "../routes";

const COLUMNS = 30;
const MOST_ROWS = 150;

interface Column {
  run: RunSummary;
  tasks: Map<string, Task>;
}

/** Oldest first. Of the `known`, those that have ended and are listed as before are not read again. */
async function readColumns(dag: string, known: Column[]): Promise<Column[]> {
  const { runs } = await get<RunPage>(["runs"], { dag, limit: COLUMNS });
  return Promise.all(
    runs.toReversed().map(async (run) => {
      const listed = JSON.stringify(run);
      const same = run.ended_at === null ? undefined : known.find((column) => JSON.stringify(column.run) === listed);
      if (same) return same;
      const { tasks } = await get<Run>(["runs", run.run_id], { omit: "instances,outputs,interrupts" });
      return { run, tasks: new Map(tasks.map((task) => [task.id, task])) };
    }),
  );
}

function RunBar({ run, longest, now }: { run: RunSummary; longest: number; now: number }): JSX.Element {
  const length = lengthOf(run, now);
  const told = `${run.run_id}, ${moment(run.created_at)}: ${words(run.state)}, ${duration(length)}`;
  return (
    <a class="run-bar" data-state={run.state} href={runLink(run.run_id)} title={told} aria-label={told}>
      <span style={{ height: `${Math.max(4, Math.min(1, length / longest) * 56)}px` }} />
      <Icon name={run.state} />
    </a>
  );
}

function GridTable({ columns }: { columns: Column[] }): JSX.Element {
  const now = Date.now();
  // A run that has waited for days would flatten all others.
  const ended = columns.filter(({ run }) => run.ended_at !== null);
  const longest = Math.max(1, ...(ended.length > 0 ? ended : columns).map(({ run }) => lengthOf(run, now)));
  const ids = [...new Set(columns.toReversed().flatMap(({ tasks }) => [...tasks.keys()]))];
  const seen = new Set(columns.flatMap(({ tasks }) => [...tasks.values()].map(shownState)));
  return (
    <>
      <div class="grid-scroll">
        <table class="grid">
          <thead>
            <tr>
              <th scope="col">
                <small>Up to {duration(longest)}</small>
              </th>
              {columns.map(({ run }) => (
                <th key={run.run_id} scope="col">
                  <RunBar run={run} longest={longest} now={now} />
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {ids.slice(0, MOST_ROWS).map((id) => (
              <tr key={id}>
                <th scope="row" title={id}>
                  {id}
                </th>
                {columns.map(({ run, tasks }) => {
                  const task = tasks.get(id);
                  return (
                    <td key={run.run_id}>
                      {task && (
                        <StateCell
                          state={shownState(task)}
                          label={`${id} in ${run.run_id}`}
                          href={taskLink(run.run_id, id)}
                        />
                      )}
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <p class="legend">
        {TASK_STATES.filter((state) => seen.has(state)).map((state) => (
          <span key={state} data-state={state}>
            <Icon name={state} /> {words(state)}
          </span>
        ))}
        <span>Newest on the right.</span>
        {ids.length > MOST_ROWS && <span>Open a run for {count(ids.length - MOST_ROWS, "more task")}.</span>}
      </p>
    </>
  );
}

export function Grid({ dag }: { dag: string }): JSX.Element {
  const known = useRef<Column[]>([]);
  const columns = useLive([dag], async () => (known.current = await readColumns(dag, known.current)), ofDag(dag));
  return (
    <section class="card">
      <Loaded from={columns}>
        {(all) => (all.length > 0 ? <GridTable columns={all} /> : <Empty icon="runs" title="No runs yet" />)}
      </Loaded>
    </section>
  );
}
