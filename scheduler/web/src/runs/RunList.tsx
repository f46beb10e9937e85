import type { JSX } from "preact";
import { ofAnyRun, ofDag } from "../api/events";
import { useGet } from "../api/live";
import type { RunPage, RunState, RunSummary } from "../api/types";
import { count } from "../format";
import { Paging, StateFilter } from "../parts/Controls";
import { Heading } from "../parts/Heading";
import { Empty, Loaded } from "../parts/Notice";
import { StateBadge } from "../parts/State";
import { Took, When } from "../parts/Time";
import { dagLink, runLink, useRoute } from "../routes";

const RUN_STATES: RunState[] = ["waiting", "running", "queued", "failed", "cancelled", "success"];

function RunRow({ run }: { run: RunSummary }): JSX.Element {
  return (
    <div class="row run-row" role="listitem">
      <div class="name">
        <a href={runLink(run.run_id)}>{run.run_id}</a>
        {run.open_interrupts > 0 && <small>{count(run.open_interrupts, "open request")}</small>}
        {run.fork && <small>A fork, without effects</small>}
        {run.held && <small>Held after a restore</small>}
        {run.purged_at !== null && <small>Purged</small>}
      </div>
      <div>
        <StateBadge state={run.state} />
      </div>
      <div data-label="DAG">
        <a class="quiet" href={dagLink(run.dag)}>
          {run.dag}
        </a>
      </div>
      <div data-label="Run date">{run.date}</div>
      <div data-label="Created">
        <When time={run.created_at} />
      </div>
      <div data-label="Duration">
        <Took of={run} />
      </div>
    </div>
  );
}

export function RunTable({ dag }: { dag?: string }): JSX.Element {
  const { state, cursor } = useRoute().query;
  const page = useGet<RunPage>(["runs"], { dag, state, cursor, limit: 50 }, dag ? ofDag(dag) : ofAnyRun);
  // The filter stays in place, with the focus, while another page is read.
  const counts = useGet<RunPage>(["runs"], { dag, limit: 1 }, dag ? ofDag(dag) : ofAnyRun).data?.counts;
  return (
    <>
      <div class="toolbar">
        <StateFilter counts={RUN_STATES.map((each) => [each, counts?.[each] ?? 0])} />
      </div>
      <section class="card">
        <Loaded from={page}>
          {({ runs }) =>
            runs.length === 0 ? (
              <Empty icon="runs" title={state ? "No runs in this state" : "No runs yet"} />
            ) : (
              <>
                <div class="row run-row row-head" aria-hidden="true">
                  {["Run", "State", "DAG", "Run date", "Created", "Duration"].map((name) => (
                    <div key={name}>{name}</div>
                  ))}
                </div>
                <div role="list" aria-label="Runs">
                  {runs.map((run) => (
                    <RunRow key={run.run_id} run={run} />
                  ))}
                </div>
              </>
            )
          }
        </Loaded>
      </section>
      <Paging next={page.data?.next_cursor ?? null} />
    </>
  );
}

export function RunList(): JSX.Element {
  return (
    <>
      <Heading title="Runs" />
      <RunTable />
    </>
  );
}
