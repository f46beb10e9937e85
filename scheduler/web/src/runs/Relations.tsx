// The facts that tie a run or a task to other runs, signals and times.

import type { JSX } from "preact";
import type { Run, Task, Wait } from "../api/types";
import { number, oneLine } from "../format";
import { Fact } from "../parts/Heading";
import { When } from "../parts/Time";
import { runLink } from "../routes";

const MOST_LISTED = 10;

function Listed({ name, items }: { name: string; items: JSX.Element[] }): JSX.Element | null {
  if (items.length === 0) return null;
  return (
    <Fact name={name}>
      {items.slice(0, MOST_LISTED)}
      {items.length > MOST_LISTED && <div>and {number(items.length - MOST_LISTED)} more</div>}
    </Fact>
  );
}

const runLinks = (ids: string[] = []): JSX.Element[] =>
  ids.map((id) => (
    <div key={id}>
      <a href={runLink(id)}>{id}</a>
    </div>
  ));

function waitLine({ kind, step, until, signal, key, dag }: Wait): JSX.Element {
  const what =
    kind === "sleep" ? "the end of a sleep" : kind === "child" ? `a run of ${dag ?? ""}` : `${kind} ${signal ?? ""}`;
  return (
    <div key={step}>
      {what}
      {key && (
        <>
          {" "}
          for <code>{oneLine(key, 80)}</code>
        </>
      )}
      {until !== null && (
        <>
          , {kind !== "sleep" && "timeout "}
          <When time={until} />
        </>
      )}
    </div>
  );
}

export function TaskRelations({ task }: { task: Task }): JSX.Element {
  return (
    <>
      <Listed name="Waits for" items={(task.waits ?? []).map(waitLine)} />
      <Listed name="Child runs" items={runLinks(task.children)} />
    </>
  );
}

export function RunRelations({ run: { concurrency, tasks } }: { run: Run }): JSX.Element {
  return (
    <>
      {concurrency && (
        <Fact name="Concurrency key">
          <code>{oneLine(concurrency.key, 80)}</code>
        </Fact>
      )}
      <Listed name="Key held by" items={runLinks(concurrency?.holders)} />
      <Listed name="Child runs" items={runLinks(tasks.flatMap((task) => task.children ?? []))} />
    </>
  );
}
