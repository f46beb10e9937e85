import type { JSX } from "preact";
import { ofDag } from "../api/events";
import { useGet } from "../api/live";
import type { Dag } from "../api/types";
import { sentence, number } from "../format";
import { Fact, Heading, Tabs } from "../parts/Heading";
import { Notice } from "../parts/Notice";
import { Message } from "../parts/Value";
import { link } from "../routes";
import { RunTable } from "../runs/RunList";
import { DagActions, NextTick, Problems, Schedule } from "./DagParts";
import { Grid } from "./Grid";
import { Trigger } from "./Trigger";

export function DagView({ id }: { id: string }): JSX.Element {
  const { data: dag, error } = useGet<Dag>(["dags", id], {}, (change) => change.type === "dags" || ofDag(id)(change));
  return (
    <>
      <Heading title={id} trail={[["DAGs", link(["dags"])]]} actions={dag && <DagActions dag={dag} />}>
        {dag?.description}
      </Heading>
      {/* Runs outlive their file, and `perdure run` starts some that never had one in the folder. */}
      {!dag && error && !error.passes && (
        <Notice tone="pending" title="This DAG cannot be triggered">
          <Message text={sentence(error.message)} />
        </Notice>
      )}
      {dag && (
        <>
          <dl class="facts card">
            <Fact name="Schedule">
              <Schedule dag={dag} />
            </Fact>
            <Fact name="Next tick">
              <NextTick dag={dag} />
            </Fact>
            {dag.schedule !== null && <Fact name="Missed ticks">{dag.catchup ? "All run" : "The latest runs"}</Fact>}
            <Fact name="Tasks">{number(dag.tasks)}</Fact>
            <Fact name="File">
              <code>{dag.file}</code>
            </Fact>
          </dl>
          <Problems dag={dag} kind="errors" />
          <Problems dag={dag} kind="warnings" />
          <Trigger among={[dag]} />
        </>
      )}
      <Tabs tabs={{ grid: () => <Grid dag={id} />, runs: () => <RunTable dag={id} /> }} />
    </>
  );
}
