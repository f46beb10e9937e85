import type { JSX } from "preact";
import { ofRun } from "../api/events";
import { useGet } from "../api/live";
import type { Run } from "../api/types";
import { moment, visible } from "../format";
import { RunActions } from "../overruling/RunActions";
import { Fact, Heading, Tabs, UsageFacts } from "../parts/Heading";
import { Empty, Loaded } from "../parts/Notice";
import { StateBadge } from "../parts/State";
import { Took, When } from "../parts/Time";
import { Members, Value } from "../parts/Value";
import { dagLink, link, runLink, taskLink } from "../routes";
import { Graph } from "./Graph";
import { RunRelations } from "./Relations";
import { RunNotices } from "./RunNotices";
import { TaskTable } from "./TaskTable";
import { Timeline } from "./Timeline";

function RunOutput({ id }: { id: string }): JSX.Element {
  const whole = useGet<Run>(["runs", id], { omit: "instances,interrupts" }, ofRun(id));
  return (
    <section class="card padded">
      <Loaded from={whole}>
        {({ output }) =>
          output === undefined ? (
            <Empty icon="info" title="No output">
              A run has one if its DAG has an <code>output</code>. Each task has its own.
            </Empty>
          ) : (
            <Value of={output} whole />
          )
        }
      </Loaded>
    </section>
  );
}

function RunBody({ run }: { run: Run }): JSX.Element {
  if (run.purged_at !== null) {
    return (
      <section class="card">
        <Empty icon="info" title="This run was purged">
          Its tasks and journals were removed on {moment(run.purged_at)}. Its id and its tools’ keys stay taken.
        </Empty>
      </section>
    );
  }
  return (
    <>
      <dl class="facts card">
        <Fact name="Started">
          <When time={run.started_at} />
        </Fact>
        <Fact name="Duration">
          <Took of={run} />
        </Fact>
        <Fact name="Run date">{run.date}</Fact>
        {run.fork && (
          <Fact name="Fork of">{run.fork.of ? <a href={runLink(run.fork.of)}>{run.fork.of}</a> : "no run"}</Fact>
        )}
        <Fact name="Started by">
          {run.parent ? (
            <a href={taskLink(run.parent.run_id, run.parent.task)}>
              {visible(run.parent.task)} of {run.parent.run_id}
            </a>
          ) : (
            (run.created_by ?? "its schedule")
          )}
        </Fact>
        <RunRelations run={run} />
        <UsageFacts used={run.usage} saved={run.saved} />
      </dl>
      <RunNotices run={run} />
      <Tabs
        tabs={{
          graph: () => <Graph run={run} />,
          timeline: () => <Timeline run={run} />,
          tasks: () => <TaskTable runId={run.run_id} tasks={run.tasks} />,
          params: () => (
            <section class="card padded">
              <Members of={run.params} />
            </section>
          ),
          ...(run.state === "success" && { output: () => <RunOutput id={run.run_id} /> }),
        }}
      />
    </>
  );
}

export function RunView({ id }: { id: string }): JSX.Element {
  const live = useGet<Run>(["runs", id], { omit: "instances,outputs" }, ofRun(id));
  const run = live.data;
  return (
    <>
      <Heading
        title={id}
        trail={
          run
            ? [
                ["DAGs", link(["dags"])],
                [run.dag, dagLink(run.dag)],
              ]
            : [["Runs", link(["runs"])]]
        }
        beside={run && <StateBadge state={run.state} />}
        actions={run && <RunActions run={run} />}
      />
      <Loaded from={live}>{(whole) => <RunBody run={whole} />}</Loaded>
    </>
  );
}
