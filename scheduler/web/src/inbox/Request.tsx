// One interrupt: what is asked, by whom and why, and what led to it.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ofInterrupts } from "../api/events";
import { structureOf } from "../api/json";
import { useGet } from "../api/live";
import { type Interrupt, type Journal, UNDO_TASK } from "../api/types";
import { count, oneLine, visible } from "../format";
import { Fact } from "../parts/Heading";
import { Loaded, Notice } from "../parts/Notice";
import { When } from "../parts/Time";
import { Members, Message, Value } from "../parts/Value";
import { Windowed } from "../parts/Windowed";
import { dagLink, runLink, taskLink } from "../routes";
import { PromptCard, StepCard } from "../tasks/StepCard";
import { entriesOf, useJournal } from "../tasks/journal";
import { Approvals } from "./Approvals";
import { Decision } from "./Decision";
import { Outcome } from "./Outcome";
import { keyOf } from "./memory";
import { question, reasonOf } from "./question";

const LAST_STEPS = 8;

function Conversation({ request, journal }: { request: Interrupt; journal: Journal }): JSX.Element {
  const [isWhole, setWhole] = useState(false);
  // If the request itself was withdrawn since, so was the answer that made it.
  const isPast = journal.steps[request.step - 1]?.status === "superseded";
  const before = entriesOf(journal).filter(
    ({ step }) => step.step < request.step && (isPast || step.status !== "superseded"),
  );
  const shown = isWhole ? before : before.slice(-LAST_STEPS);
  if (journal.prompt === null && before.length === 0) return <p class="faint">This is the task’s first step.</p>;
  return (
    <>
      {journal.prompt !== null && <PromptCard prompt={journal.prompt} />}
      {shown.length < before.length && (
        <button class="earlier" onClick={() => setWhole(true)}>
          Show {count(before.length - shown.length, "earlier step")}
        </button>
      )}
      <Windowed
        label="Steps"
        items={shown}
        rowHeight={110}
        row={(entry) => <StepCard key={entry.step.step} entry={entry} runId={request.run_id} task={request.task} />}
      />
    </>
  );
}

const argumentsOf = (request: Interrupt): unknown => request.answer?.arguments ?? request.arguments;

function EarlierCall({ request }: { request: Interrupt }): JSX.Element | null {
  const call = request.earlier_call;
  if (!call) return null;
  return (
    <section aria-label="Earlier call">
      <Notice tone="failed" title="This may repeat an earlier call">
        <p>
          <code>{visible(call.tool)}</code> in{" "}
          <a href={taskLink(call.run_id, call.task, { view: "transcript", step: call.step })}>
            step {call.step} of {visible(call.task)}, run {call.run_id}
          </a>
          .{!request.answer && " Approving makes another call."}
        </p>
        <Members of={call.arguments} against={argumentsOf(request)} />
        {call.result !== null && (
          <div class="part">
            <span>It returned</span>
            <Value of={structureOf(call.result)} />
          </div>
        )}
      </Notice>
    </section>
  );
}

function Call({ request }: { request: Interrupt }): JSX.Element {
  const isEdited = (request.answer?.arguments ?? request.original_arguments) !== undefined;
  return (
    <>
      <h3>Why</h3>
      <p>
        <Message text={reasonOf(request)} />
      </p>
      <h3>{request.guardrail ? "The text" : isEdited ? "Arguments, as edited" : "Arguments"}</h3>
      <Members of={argumentsOf(request)} against={request.earlier_call?.arguments} />
      <Approvals request={request} />
    </>
  );
}

function Details({ request, next }: { request: Interrupt; next?: string }): JSX.Element {
  const journal = useJournal(request.run_id, request.task);
  const asked = question(request);
  const [wasOpen] = useState(!request.answer);
  useEffect(() => {
    document.title = `${asked} · Perdure`;
    return () => void (document.title = "Inbox · Perdure");
  }, [asked]);
  return (
    <>
      <section class="card padded request" aria-label="Request">
        <h2>{asked}</h2>
        <dl class="facts">
          <Fact name="DAG">
            <a href={dagLink(request.dag)}>{request.dag}</a>
          </Fact>
          <Fact name="Run">
            <a href={runLink(request.run_id)}>{request.run_id}</a>
          </Fact>
          <Fact name="Task">
            <a href={taskLink(request.run_id, request.task)}>{visible(request.task)}</a>
          </Fact>
          {request.agent !== null && request.task !== UNDO_TASK && <Fact name="Agent">{visible(request.agent)}</Fact>}
          <Fact name="Asked">
            <When time={request.created_at} />
          </Fact>
          {request.expires_at && !request.answer && (
            <Fact name="Expires">
              <When time={request.expires_at} />
            </Fact>
          )}
          {request.item !== undefined && (
            <Fact name="Item">
              <code>{oneLine(request.item, 120)}</code>
            </Fact>
          )}
        </dl>
        {request.question === undefined ? (
          <Call request={request} />
        ) : (
          <>
            <h3>Question</h3>
            <Value of={request.question} prose whole />
          </>
        )}
        <EarlierCall request={request} />
        {request.answer ? (
          <Outcome request={request} answer={request.answer} wasOpen={wasOpen} next={next} />
        ) : (
          <Decision request={request} isEditable={journal.data?.steps[request.step - 1]?.editable === true} />
        )}
      </section>
      <section aria-label="Conversation">
        <h2 class="section-title">What led to it</h2>
        <Loaded from={journal}>{(steps) => <Conversation request={request} journal={steps} />}</Loaded>
      </section>
    </>
  );
}

export function Request({ id, next }: { id: string; next?: string }): JSX.Element {
  const request = useGet<Interrupt>(["interrupts", id], {}, ofInterrupts);
  return <Loaded from={request}>{(found) => <Details key={keyOf(found)} request={found} next={next} />}</Loaded>;
}
