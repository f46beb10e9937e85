// How far a run's undo has come, and what became of each effect.

import type { JSX } from "preact";
import { UNDO_TASK, type Undo } from "../api/types";
import { number, visible } from "../format";
import { Notice } from "../parts/Notice";
import { taskLink } from "../routes";

const MOST_EFFECTS = 12;

const TITLES: Record<Undo["state"], string> = {
  requested: "is to be undone once its tasks have stopped",
  running: "is being undone",
  waiting: "is being undone, and waits",
  done: "was undone",
  stopped: "was not undone to its end",
};

const FATES: Record<Undo["effects"][number]["state"], string> = {
  undoing: "its undo was sent",
  stands: "stands",
  kept: "kept",
  undone: "undone",
  partly_undone: "undone in part",
};

export function UndoNotice({ runId, undo }: { runId: string; undo: Undo }): JSX.Element {
  const subject = undo.task === null ? "This run" : `Task ${visible(undo.task)}`;
  const isPartial = undo.state === "done" && undo.effects.some(({ state }) => state !== "undone");
  const hasNothing = undo.state === "done" && undo.effects.length === 0;
  const title = hasNothing
    ? "had no effect to undo"
    : isPartial
      ? "has been through its undo, and some effects stand"
      : TITLES[undo.state];
  const cause = undo.cause === "failure" ? "The run had failed" : `Asked for by ${undo.caller ?? "its parent"}`;
  return (
    <section aria-label="Undo">
      <Notice
        tone={undo.state === "stopped" ? "failed" : "pending"}
        icon="undo"
        title={`${subject} ${title}`}
        actions={
          undo.state !== "requested" && (
            <a class="button" href={taskLink(runId, UNDO_TASK)} aria-label="Open the undo">
              Open
            </a>
          )
        }
      >
        <p>
          {visible(cause)}. {visible(undo.message)}.
        </p>
        {undo.effects.slice(0, MOST_EFFECTS).map(({ task, step, tool, state }) => (
          <p key={`${task} ${step}`}>
            <a href={taskLink(runId, task, { view: "transcript", step })}>
              {visible(tool)}, step {step} of {visible(task)}
            </a>
            : {FATES[state]}
          </p>
        ))}
        {undo.effects.length > MOST_EFFECTS && <p>And {number(undo.effects.length - MOST_EFFECTS)} more.</p>}
      </Notice>
    </section>
  );
}
