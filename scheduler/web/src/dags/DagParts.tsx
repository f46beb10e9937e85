// What both the list of DAGs and a DAG's own view show.

import type { JSX } from "preact";
import { post } from "../api/client";
import { useAction } from "../api/live";
import { useMay } from "../api/session";
import type { Dag } from "../api/types";
import { count } from "../format";
import { DeliberateButton } from "../parts/Deliberate";
import { Icon } from "../parts/Icon";
import { Notice, Refused } from "../parts/Notice";
import { When } from "../parts/Time";
import { Message } from "../parts/Value";
import { here } from "../routes";

export function Schedule({ dag }: { dag: Dag }): JSX.Element {
  if (dag.schedule === null) return <span class="faint">{dag.runnable ? "Manual" : "–"}</span>;
  return (
    <>
      <code>{dag.schedule}</code> <small>{dag.timezone}</small>
    </>
  );
}

export function NextTick({ dag }: { dag: Dag }): JSX.Element {
  if (!dag.paused) return <When time={dag.next_tick} />;
  return (
    <span class="badge" data-state="waiting">
      <Icon name="waiting" />
      paused{dag.paused_by && ` by ${dag.paused_by}`}
    </span>
  );
}

export function Problems({ dag, kind }: { dag: Dag; kind: "errors" | "warnings" }): JSX.Element | null {
  const problems = dag[kind];
  if (problems.length === 0) return null;
  const consequence = dag.runnable ? "Its last good version runs on." : "It cannot run.";
  const title =
    kind === "errors"
      ? `The file has ${count(problems.length, "error")}. ${consequence}`
      : count(problems.length, "warning");
  return (
    <Notice tone={kind === "errors" ? "failed" : "pending"} title={title}>
      {problems.map(({ file, line, column, message }, index) => (
        <p key={index}>
          <code title={file}>
            {file.split("/").at(-1)}
            {line > 0 && `:${line}:${column}`}
          </code>{" "}
          <Message text={message} />
        </p>
      ))}
    </Notice>
  );
}

export function DagActions({ dag }: { dag: Dag }): JSX.Element | null {
  const [mayPause, mayTrigger] = [useMay("admin"), useMay("trigger")];
  const action = useAction();
  const { id } = dag;
  if (!dag.runnable || id === null) return null;
  const verb = dag.paused ? "Unpause" : "Pause";
  return (
    <>
      {mayPause && (dag.schedule !== null || dag.paused) && (
        <DeliberateButton
          subject={[verb, id]}
          aria-label={`${verb} ${id}`}
          onPress={() => action.start(() => post(["dags", id, verb.toLowerCase()]))}
        >
          {verb}
        </DeliberateButton>
      )}
      {mayTrigger && (
        <a class="button" href={here({ do: "trigger", of: id })} aria-label={`Trigger ${id}`}>
          <Icon name="play" />
          Trigger
        </a>
      )}
      <Refused error={action.error} />
    </>
  );
}
