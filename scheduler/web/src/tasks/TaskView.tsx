import type { JSX } from "preact";
import { ofRun } from "../api/events";
import { useGet, useLive } from "../api/live";
import type { Run, Task } from "../api/types";
import { sentence, oneLine } from "../format";
import { RunActions } from "../overruling/RunActions";
import { Fact, Heading, Tabs, UsageFacts } from "../parts/Heading";
import { Empty, Loaded, Notice } from "../parts/Notice";
import { InstanceTally, StateBadge, shownState } from "../parts/State";
import { Took, When } from "../parts/Time";
import { Message, Value } from "../parts/Value";
import { dagLink, link, runLink, taskLink } from "../routes";
import { TaskRelations } from "../runs/Relations";
import { OpenRequests } from "../runs/RunNotices";
import { TaskTable } from "../runs/TaskTable";
import { readInstances } from "../runs/Timeline";
import { Effects } from "./Effects";
import { TaskFailure } from "./TaskFailure";
import { TaskLogs } from "./TaskLogs";
import { Transcript } from "./Transcript";

export interface TaskProps {
  run: Run;
  task: Task;
}

function Instances({ run, task }: TaskProps): JSX.Element {
  const instances = useLive([run.run_id, task.id], () => readInstances(run.run_id, task.id), ofRun(run.run_id));
  return <Loaded from={instances}>{(tasks) => <TaskTable runId={run.run_id} tasks={tasks} />}</Loaded>;
}

function Output({ run, task }: TaskProps): JSX.Element {
  const whole = useGet<Run>(["runs", run.run_id], { task: task.id, omit: "instances" }, ofRun(run.run_id));
  return (
    <section class="card padded">
      <Loaded from={whole}>
        {({ tasks: [now] }) =>
          now?.state === "success" ? (
            <Value of={now.output} whole />
          ) : (
            <Empty icon="info" title="No output">
              A task has one only once it has succeeded.
            </Empty>
          )
        }
      </Loaded>
    </section>
  );
}

function tabsOf(props: TaskProps): Record<string, () => JSX.Element> {
  const transcript = (): JSX.Element => <Transcript {...props} />;
  const effects = (): JSX.Element => <Effects {...props} />;
  const logs = (): JSX.Element => <TaskLogs {...props} />;
  const output = (): JSX.Element => <Output {...props} />;
  if (props.task.instance_counts) return { instances: () => <Instances {...props} />, logs, output };
  if (props.task.kind === "value") return { output, logs };
  if (props.task.kind === "undo") return { transcript, effects, logs };
  return props.task.kind === "agent" ? { transcript, effects, logs, output } : { logs, transcript, effects, output };
}

function TaskBody({ run, task }: TaskProps): JSX.Element {
  return (
    <>
      <dl class="facts card">
        <Fact name="Started">
          <When time={task.started_at} />
        </Fact>
        <Fact name="Duration">
          <Took of={task} />
        </Fact>
        {task.instance_counts ? (
          <Fact name="Instances">
            <InstanceTally task={task} />
          </Fact>
        ) : (
          <Fact name="Attempts">{task.attempts}</Fact>
        )}
        <TaskRelations task={task} />
        <UsageFacts used={task.usage} saved={task.saved} />
        {task.parent && (
          <Fact name="Item">
            <code>{oneLine(task.item, 120)}</code>
          </Fact>
        )}
      </dl>
      <OpenRequests interrupts={run.interrupts} />
      {task.reason !== null && run.interrupts.length === 0 && (
        <Notice tone="pending">
          <Message text={sentence(task.reason)} />
        </Notice>
      )}
      <TaskFailure task={task} isUndone={run.undo?.effects.some(({ state }) => state.endsWith("undone")) === true} />
      <Tabs tabs={tabsOf({ run, task })} />
    </>
  );
}

export function TaskView({ runId, id }: { runId: string; id: string }): JSX.Element {
  const live = useGet<Run>(["runs", runId], { task: id, omit: "instances,outputs" }, ofRun(runId));
  const run = live.data;
  const task = run?.tasks[0];
  const trail: [string, string][] = run
    ? [
        ["DAGs", link(["dags"])],
        [run.dag, dagLink(run.dag)],
      ]
    : [];
  trail.push([runId, runLink(runId)]);
  if (task?.parent) trail.push([task.parent, taskLink(runId, task.parent)]);
  return (
    <>
      <Heading
        title={id}
        trail={trail}
        beside={task && <StateBadge state={shownState(task)} />}
        actions={run && task && <RunActions run={run} task={task} />}
      >
        {task?.description}
      </Heading>
      <Loaded from={live}>
        {(whole) => (task ? <TaskBody run={whole} task={task} /> : <Empty icon="info" title="This run was purged" />)}
      </Loaded>
    </>
  );
}
