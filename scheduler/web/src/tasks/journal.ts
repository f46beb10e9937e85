// A task's journal, and the order in which a transcript shows it.

import { ofTask } from "../api/events";
import { type Live, useGet } from "../api/live";
import { type Interrupt, type Journal, type Step, type Supersession, UNDO_TASK } from "../api/types";

export function useJournal(runId: string, task: string): Live<Journal> {
  const concerns = ofTask(runId, task);
  return useGet(
    ["runs", runId, "tasks", task, "journal"],
    {},
    (change) => change.type !== "output" && concerns(change),
  );
}

export interface Entry {
  step: Step;
  /** How many agents, or processes, it is inside of. */
  depth: number;
  /** Those that began with this step. */
  supersessions: Supersession[];
  interrupts: Interrupt[];
  /** Of a task’s own process: what one of its steps needed, for which it was ended. */
  paused?: "a person" | "a wait";
  /** It had begun to wait when its task ended. */
  isGivenUp: boolean;
}

function groupBy<T>(items: T[], keyOf: (item: T) => number): Map<number, T[]> {
  const groups = new Map<number, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? [];
    group.push(item);
    groups.set(keyOf(item), group);
  }
  return groups;
}

/**
 * Each step, followed by the steps inside it. Steps are numbered as they began, so those of agents that work at
 * the same time are mixed; a step's path says whose it is. Those of an undo are inside no other.
 */
export function entriesOf({ task, state, steps, supersessions, interrupts }: Journal): Entry[] {
  const callers = new Map<string, Step>();
  const inside = groupBy(steps, (step) => {
    let caller;
    for (let path = task === UNDO_TASK ? "" : step.path; !caller && path.includes(".");) {
      path = path.slice(0, path.lastIndexOf("."));
      caller = callers.get(path);
    }
    if (step.kind === "agent" || step.kind === "tool") callers.set(step.path, step);
    return caller?.step ?? 0;
  });
  const begun = groupBy(supersessions, ({ step }) => step);
  const raised = groupBy(interrupts, ({ step }) => step);

  const waits = steps.filter((step) => step.waits_for && step.agent !== null);
  const pauseOf = ({ agent, error, started_at, ended_at }: Step): Entry["paused"] => {
    if (agent !== null || error?.type !== "WorkerLostError") return undefined;
    const isDuring = (at: string): boolean => started_at <= at && at <= (ended_at ?? "");
    if (interrupts.some(({ kind, created_at: at }) => kind !== "outcome_unknown" && isDuring(at))) return "a person";
    return waits.some((wait) => isDuring(wait.started_at)) ? "a wait" : undefined;
  };

  const entries: Entry[] = [];
  const visit = (caller: Step | undefined, depth: number): void => {
    let own = inside.get(caller?.step ?? 0) ?? [];
    // A task's own process may hold several conversations at once, each below a path of its own.
    if (caller?.kind === "tool") own = [...groupBy(own, ({ path }) => Number(path.split(".")[1])).values()].flat();
    for (const step of own) {
      entries.push({
        step,
        depth,
        paused: pauseOf(step),
        isGivenUp:
          step.outcome === "waiting" && (step.status === "superseded" || state === "cancelled" || state === "success"),
        supersessions: begun.get(step.step) ?? [],
        interrupts: raised.get(step.step) ?? [],
      });
      visit(step, depth + 1);
    }
  };
  visit(undefined, 0);
  return entries;
}
