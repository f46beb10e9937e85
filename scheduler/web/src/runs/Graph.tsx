import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Run, Task } from "../api/types";
import { count, words } from "../format";
import { Icon } from "../parts/Icon";
import { Notice } from "../parts/Notice";
import { InstanceTally, instanceCounts, instanceTotal, shownState } from "../parts/State";
import { Took } from "../parts/Time";
import { taskLink } from "../routes";
import { TaskTable } from "./TaskTable";
import { type Box, type Layout, type Outline, layOut, outlineOf } from "./layout";

const ZOOM_STEP = 1.25;
const SMALLEST_FIT = 0.6;

function TaskNode({ runId, task, box }: { runId: string; task: Task; box?: Box }): JSX.Element {
  const state = shownState(task);
  const isGroup = task.instance_counts !== undefined;
  return (
    <a
      class={isGroup ? "node group" : "node"}
      data-state={state}
      href={taskLink(runId, task.id)}
      style={{ ...box }}
      title={[task.id, task.description, task.reason].filter(Boolean).join("\n")}
    >
      <span class="node-line">
        <b>{task.id}</b>
        <small>{isGroup ? count(instanceTotal(task), "instance") : task.kind}</small>
      </span>
      <span class="node-line">
        <span class="node-state">
          <Icon name={state} />
          {words(state)}
        </span>
        <small>
          {task.attempts > 1 && `try ${task.attempts} · `}
          {task.started_at !== null && <Took of={task} />}
        </small>
      </span>
      {isGroup && (
        <>
          <span class="shares">
            {instanceCounts(task).map(([each, amount]) => (
              <span key={each} data-state={each} style={{ flexGrow: amount }} />
            ))}
          </span>
          <InstanceTally task={task} />
        </>
      )}
    </a>
  );
}

function Drawing({ run, layout }: { run: Run; layout: Layout }): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const [fit, setFit] = useState(1);
  const [chosen, setChosen] = useState<number>();
  useLayoutEffect(() => {
    const element = frame.current;
    if (!element) return;
    const observer = new ResizeObserver(() =>
      setFit(Math.max(SMALLEST_FIT, Math.min(1, element.clientWidth / layout.width))),
    );
    observer.observe(element);
    return () => observer.disconnect();
  }, [layout]);
  const zoom = chosen ?? fit;
  const zoomBy = (factor: number): void => setChosen(Math.max(0.1, Math.min(2, zoom * factor)));
  const drag = (event: PointerEvent): void => {
    if (event.pointerType === "mouse" && event.buttons === 1)
      frame.current?.scrollBy(-event.movementX, -event.movementY);
  };
  const { width, height } = layout;
  const running = new Set(run.tasks.filter((task) => shownState(task) === "running").map((task) => task.id));
  return (
    <section class="card graph" aria-label="Task graph">
      <div class="graph-frame" ref={frame} onPointerMove={drag}>
        <div class="graph-room" style={{ width: Math.floor(width * zoom), height: Math.floor(height * zoom) }}>
          <div class="graph-sheet" style={{ width, height, transform: `scale(${zoom})` }}>
            <svg width={width} height={height} aria-hidden="true">
              <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
                <path d="M0 0l8 4-8 4z" />
              </marker>
              {layout.edges.map(({ from, to, path }) => (
                <path
                  key={`${from} ${to}`}
                  class={running.has(to) ? "edge busy" : "edge"}
                  d={path}
                  marker-end="url(#arrow)"
                />
              ))}
            </svg>
            {run.tasks.map((task) => (
              <TaskNode key={task.id} runId={run.run_id} task={task} box={layout.boxes.get(task.id)} />
            ))}
          </div>
        </div>
      </div>
      <div class="zoom">
        <button aria-label="Zoom out" onClick={() => zoomBy(1 / ZOOM_STEP)}>
          <Icon name="minus" />
        </button>
        <button onClick={() => setChosen(undefined)}>Fit</button>
        <button aria-label="Zoom in" onClick={() => zoomBy(ZOOM_STEP)}>
          <Icon name="plus" />
        </button>
      </div>
    </section>
  );
}

export function Graph({ run }: { run: Run }): JSX.Element {
  const outline = JSON.stringify(outlineOf(run.tasks));
  const downward = innerWidth < 720;
  const layout = useMemo(() => layOut(JSON.parse(outline) as Outline, downward), [outline, downward]);
  if (layout) return <Drawing run={run} layout={layout} />;
  return (
    <>
      <Notice tone="pending">
        This graph is too large to draw, so its {count(run.tasks.length, "task")} are listed.
      </Notice>
      <TaskTable runId={run.run_id} tasks={run.tasks} />
    </>
  );
}
