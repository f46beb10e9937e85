// A state always has a shape or a word beside its colour.

import type { JSX } from "preact";
import type { Task, TaskState } from "../api/types";
import { number, words } from "../format";
import { Icon } from "./Icon";

/** What needs attention comes first. */
export const TASK_STATES: TaskState[] = [
  "failed",
  "waiting",
  "running",
  "up_for_retry",
  "queued",
  "pending",
  "upstream_failed",
  "cancelled",
  "skipped",
  "success",
];

export function StateBadge({ state }: { state: TaskState }): JSX.Element {
  return (
    <span class="badge state" data-state={state}>
      <Icon name={state} />
      {words(state)}
    </span>
  );
}

export function StateCell({ state, label, href }: { state: TaskState; label: string; href: string }): JSX.Element {
  const told = `${label}: ${words(state)}`;
  return (
    <a class="cell" data-state={state} href={href} title={told} aria-label={told}>
      <Icon name={state} />
    </a>
  );
}

export function instanceCounts(task: Task): [TaskState, number][] {
  return TASK_STATES.map((state): [TaskState, number] => [state, task.instance_counts?.[state] ?? 0]).filter(
    ([, amount]) => amount > 0,
  );
}

export const instanceTotal = (task: Task): number => instanceCounts(task).reduce((sum, [, amount]) => sum + amount, 0);

/** A for_each task runs for as long as any instance is unfinished, even if all that is left waits for a person. */
export function shownState(task: Task): TaskState {
  const counts = task.instance_counts;
  const moves = counts?.running ?? counts?.queued ?? counts?.up_for_retry;
  return task.state === "running" && counts?.waiting && !moves ? "waiting" : task.state;
}

export function InstanceTally({ task }: { task: Task }): JSX.Element {
  return (
    <span class="tally">
      {instanceCounts(task).map(([state, amount]) => (
        <span key={state} data-state={state} title={words(state)}>
          <Icon name={state} />
          {number(amount)}
          <span class="unseen"> {words(state)}</span>
        </span>
      ))}
    </span>
  );
}
