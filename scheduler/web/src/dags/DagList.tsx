import type { JSX } from "preact";
import { get } from "../api/client";
import { ofAnyRun, ofDag } from "../api/events";
import { useGet, useLive } from "../api/live";
import type { Dag, DagPage, RunPage } from "../api/types";
import { moment, number, visible } from "../format";
import { Search, useSearch } from "../parts/Controls";
import { Heading } from "../parts/Heading";
import { Icon } from "../parts/Icon";
import { Empty, Loaded } from "../parts/Notice";
import { StateCell } from "../parts/State";
import { Windowed } from "../parts/Windowed";
import { dagLink, link, runLink } from "../routes";
import { DagActions, NextTick, Problems, Schedule } from "./DagParts";
import { Trigger } from "./Trigger";

const RECENT_RUNS = 14;
const TILES = [
  ["waiting", "Waiting"],
  ["running", "Running"],
  ["failed", "Failed"],
  ["success", "Succeeded"],
] as const;

async function allDags(): Promise<Dag[]> {
  const dags = [];
  let cursor: string | null = "";
  while (cursor !== null) {
    const page: DagPage = await get(["dags"], { limit: 1000, cursor });
    dags.push(...page.dags);
    cursor = page.next_cursor;
  }
  return dags;
}

function Tiles(): JSX.Element {
  const { data } = useGet<RunPage>(["runs"], { limit: 1 }, ofAnyRun);
  return (
    <nav class="tiles" aria-label="Runs by state">
      {TILES.map(([state, label]) => (
        <a key={state} class="card" data-state={state} href={link(["runs"], { state })}>
          <Icon name={state} />
          <b>{data ? number(data.counts[state] ?? 0) : "–"}</b>
          <span>{label}</span>
        </a>
      ))}
    </nav>
  );
}

function RecentRuns({ dag }: { dag: string }): JSX.Element {
  const { data } = useGet<RunPage>(["runs"], { dag, limit: RECENT_RUNS }, ofDag(dag));
  return (
    <div class="strip">
      {data?.runs.length === 0 && <span class="faint">No runs yet</span>}
      {data?.runs.toReversed().map((run) => (
        <StateCell
          key={run.run_id}
          state={run.state}
          label={`${run.run_id}, ${moment(run.created_at)}`}
          href={runLink(run.run_id)}
        />
      ))}
    </div>
  );
}

function DagRow({ dag }: { dag: Dag }): JSX.Element {
  return (
    <div class="row dag-row" role="listitem">
      <div class="name">
        {dag.id !== null && dag.runnable ? (
          <a href={dagLink(dag.id)}>{dag.id}</a>
        ) : (
          <b>{visible(dag.id ?? dag.file)}</b>
        )}
        {dag.description && <small>{dag.description}</small>}
      </div>
      <div data-label="Schedule">
        <Schedule dag={dag} />
      </div>
      <div data-label="Next tick">
        <NextTick dag={dag} />
      </div>
      {dag.id !== null && dag.runnable ? <RecentRuns dag={dag.id} /> : <div />}
      <div class="actions">
        <DagActions dag={dag} />
      </div>
      <Problems dag={dag} kind="errors" />
    </div>
  );
}

function DagRows({ dags }: { dags: Dag[] }): JSX.Element {
  const search = useSearch();
  const shown = dags.filter((dag) => `${dag.id ?? dag.file} ${dag.description ?? ""}`.toLowerCase().includes(search));
  if (dags.length === 0) {
    return (
      <Empty icon="dags" title="No DAGs yet">
        Save a DAG file in the daemon’s folder and it appears here. <code>perdure init DIR</code> writes some to start
        from.
      </Empty>
    );
  }
  if (shown.length === 0) return <Empty icon="search" title="No DAG matches" />;
  return (
    <>
      <div class="row dag-row row-head" aria-hidden="true">
        <div>DAG</div>
        <div>Schedule</div>
        <div>Next tick</div>
        <div>Recent runs, newest last</div>
      </div>
      <Windowed label="DAGs" items={shown} rowHeight={64} row={(dag) => <DagRow key={dag.file} dag={dag} />} />
    </>
  );
}

export function DagList(): JSX.Element {
  // A tick creates a run, and moves the next tick on.
  const dags = useLive(
    [],
    allDags,
    (change) => change.type === "dags" || (change.type === "run" && change.state === "queued"),
  );
  return (
    <>
      <Heading title="DAGs" actions={<Search label="Find a DAG" />} />
      <Tiles />
      <section class="card">
        <Loaded from={dags}>{(all) => <DagRows dags={all} />}</Loaded>
      </section>
      <Trigger among={dags.data ?? []} />
    </>
  );
}
