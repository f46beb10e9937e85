import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { isObject, structureOf } from "../api/json";
import { type Step, type Supersession, type TaskState, UNDO_TASK } from "../api/types";
import { asText, sentence, cost, oneLine, tokens, visible } from "../format";
import { Answer } from "../inbox/Answer";
import { reasonOf } from "../inbox/question";
import { Icon, type IconName } from "../parts/Icon";
import { Notice } from "../parts/Notice";
import { Took } from "../parts/Time";
import { Message, Value } from "../parts/Value";
import { requestLink, taskLink } from "../routes";
import type { Entry } from "./journal";

const STATUSES: Record<Step["status"], { tone: TaskState; meaning: string }> = {
  live: { tone: "running", meaning: "Asked for or run when the task last went on" },
  replayed: { tone: "success", meaning: "Taken from the journal since: not paid for or run again" },
  reused: { tone: "queued", meaning: "Nothing ran: it took the result of an earlier, equal call" },
  copied: { tone: "success", meaning: "Taken from the run that this is a fork of" },
  pretended: { tone: "queued", meaning: "Nothing ran: the fork was given this result" },
  stopped: { tone: "failed", meaning: "Nothing ran: the fork has no result for this call" },
  superseded: { tone: "pending", meaning: "Withdrawn, and kept for the record" },
};

const OUTCOMES: Partial<Record<Step["outcome"], [TaskState, string]>> = {
  open: ["running", "under way"],
  waiting: ["waiting", "waiting"],
  errored: ["failed", "error"],
  failed: ["failed", "failed"],
  not_sent: ["cancelled", "not sent"],
  unknown: ["waiting", "outcome unknown"],
};

const VERDICTS: Record<NonNullable<NonNullable<Step["check"]>["verdict"]>, [TaskState, string]> = {
  ran: ["success", "it ran"],
  not_ran: ["cancelled", "it did not run"],
  not_yet: ["waiting", "not yet, but it can still land"],
  unclear: ["waiting", "could not tell"],
};

function outcomeOf({ step, paused, isGivenUp }: Entry): [TaskState, string] | undefined {
  const { kind, outcome, status, withheld } = step;
  if (step.check?.verdict) return VERDICTS[step.check.verdict];
  if (paused) return ["waiting", `stopped for ${paused}`];
  if (isGivenUp) return ["cancelled", "no longer waits"];
  if (withheld) return ["cancelled", "did not run"];
  if (kind === "approval" && outcome === "succeeded") return ["success", "approved"];
  if (kind === "approval" && outcome === "errored") return ["failed", "rejected"];
  if (outcome === "open" && (status === "superseded" || kind === "agent" || kind === "approval")) {
    return status === "superseded" ? undefined : ["waiting", kind === "agent" ? "unfinished" : "undecided"];
  }
  return OUTCOMES[outcome];
}

function titleOf({ kind, agent, name, server, summarizes, waits_for: wait }: Step, task: string): [string, string] {
  const by = agent === null ? "" : ` of ${agent}`;
  const tool = server ? `${server}/${name}` : name;
  if (task === UNDO_TASK && kind === "approval") return [tool, "approval of its undo"];
  if (task === UNDO_TASK && kind === "tool") return [tool, wait?.question ? "question about its undo" : "undo"];
  if (kind === "model") return [agent ?? "model", `${summarizes ? "summary" : "answer"} from ${name}`];
  if (kind === "compaction") return [agent ?? name, "compaction"];
  if (kind === "agent") return [name, `inner agent${by}`];
  if (kind === "discovery") return [name, "list of tools"];
  return [tool, kind === "tool" && agent === null ? "call" : `${kind}${kind === "tool" ? by : ""}`];
}

function Part({ label, children }: { label: string; children: ComponentChildren }): JSX.Element {
  return (
    <div class="part">
      <span>{label}</span>
      {children}
    </div>
  );
}

// Short values stay on one line.
const compact = (value: unknown): unknown => (asText(value).length <= 160 ? asText(value) : value);

/** What the arguments of an undo's step hold. */
interface AboutCall {
  task: string;
  step: number;
  args: unknown;
  undo?: unknown;
}

function UndoneCall({ about, runId }: { about: AboutCall; runId: string }): JSX.Element {
  return (
    <>
      <Part label="The call">
        <span>
          <a href={taskLink(runId, about.task, { view: "transcript", step: about.step })}>
            step {about.step} of {visible(about.task)}
          </a>{" "}
          <code>{oneLine(about.args, 120)}</code>
        </span>
      </Part>
      {about.undo !== undefined && (
        <Part label="Its undo">
          <Value of={compact(about.undo)} />
        </Part>
      )}
    </>
  );
}

function StepContent({ step, runId, task }: { step: Step; runId: string; task: string }): JSX.Element {
  const origin = step.reused_from ?? (step.reuses && { run_id: runId, task, step: step.reuses });
  const about = task === UNDO_TASK && isObject(step.arguments) && "args" in step.arguments && !step.check;
  return (
    <>
      {step.prompt && (
        <Part label="Prompt">
          <Value of={step.prompt} prose />
        </Part>
      )}
      {step.messages?.map((message) => (
        <Part key={message.number} label="Message">
          <span>
            <small>from {visible(message.sender)}</small>
            <Value of={message.text} prose />
          </span>
        </Part>
      ))}
      {step.text && <Value of={step.text} prose />}
      {step.calls?.map((call, index) => (
        <Part key={index} label="Asks for">
          <code>
            {visible(call.tool)} {oneLine(call.arguments, 120)}
          </code>
        </Part>
      ))}
      {step.check && (
        <Part label="Checks">
          <a href={taskLink(runId, step.check.task, { view: "transcript", step: step.check.step })}>
            step {step.check.step}
            {step.check.task !== task && ` of ${visible(step.check.task)}`}
          </a>
        </Part>
      )}
      {about && <UndoneCall about={step.arguments as AboutCall} runId={runId} />}
      {!about && step.arguments !== undefined && step.arguments !== null && (
        <Part label="Input">
          <Value of={compact(step.arguments)} />
        </Part>
      )}
      {step.waits_for && JSON.stringify(step.waits_for) !== JSON.stringify(step.arguments) && (
        <Part label="Waits for">
          <Value of={compact(step.waits_for)} />
        </Part>
      )}
      {step.result !== undefined && step.kind !== "approval" && !(step.files && step.result === "") && (
        <Part label={step.withheld ? "Model is told" : "Result"}>
          <Value of={compact(structureOf(step.result))} prose={step.kind === "agent"} />
        </Part>
      )}
      {step.files?.map((file, index) => (
        <Part key={index} label="File">
          <span>
            {visible(file.name)} ({file.type}, {file.size} bytes) <code>{file.sha256}</code>
          </span>
        </Part>
      ))}
      {step.effects_told && (
        <Part label="Model is told">
          <Value of={step.effects_told} />
        </Part>
      )}
      {step.check?.evidence && (
        <Part label="Reply">
          <Value of={step.check.evidence} />
        </Part>
      )}
      {step.kind === "guardrail" && step.result === undefined && step.outcome === "succeeded" && (
        <Part label="Verdict">Passed</Part>
      )}
      {step.key && (
        <Part label="Key">
          <code>{visible(step.key)}</code>
        </Part>
      )}
      {origin ? (
        <Part label="Taken from">
          <a href={taskLink(origin.run_id, origin.task, { view: "transcript", step: origin.step })}>
            step {origin.step}
            {step.reused_from && ` of ${visible(origin.task)} in ${origin.run_id}`}
          </a>
        </Part>
      ) : null}
      {step.resends && !step.waits_for && (
        <Part label="Resends">step {step.resends}, with the same idempotency key</Part>
      )}
      {step.error && (
        <Notice tone="failed" title={step.error.type}>
          <Message text={sentence(step.error.message)} />
        </Notice>
      )}
    </>
  );
}

export function Divergence({ of }: { of: Supersession }): JSX.Element {
  const isAfter = of.cause === "withdrawn" || of.cause === "cleared" || of.cause === "undone";
  return (
    <p class="divergence">
      <Icon name="fork" />
      <span>
        <b>
          {isAfter ? "After" : "In"} attempt {of.attempt}
        </b>
        , {visible(of.message)}.
      </span>
    </p>
  );
}

interface StepCardProps {
  entry: Entry;
  runId: string;
  task: string;
  /** It is scrolled to, and marked. */
  chosen?: boolean;
  /** Links to a request that is open, unless the card is shown with that request. */
  linksToRequests?: boolean;
  actions?: ComponentChildren;
}

export function StepCard({ entry, runId, task, chosen, linksToRequests, actions }: StepCardProps): JSX.Element {
  const { step, depth } = entry;
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (chosen) element.current?.scrollIntoView({ block: "center" });
  }, [chosen]);
  const [name, what] = titleOf(step, task);
  const outcome = outcomeOf(entry);
  const icon: IconName = step.kind === "discovery" || step.kind === "check" ? "search" : step.kind;
  return (
    <div
      ref={element}
      class="entry"
      role="listitem"
      aria-level={depth + 1}
      aria-current={chosen}
      style={{ "--depth": depth }}
    >
      {entry.supersessions.map((each, index) => (
        <Divergence key={index} of={each} />
      ))}
      <article class="step" data-kind={step.kind} data-status={step.status} aria-label={`Step ${step.step}`}>
        <header>
          <span class="step-icon">
            <Icon name={icon} />
          </span>
          <a class="step-number" href={taskLink(runId, task, { view: "transcript", step: step.step })}>
            #{step.step}
          </a>
          <b>{visible(name)}</b>
          <small>{visible(what)}</small>
          {step.kind !== "check" && (
            <span class="badge" data-state={STATUSES[step.status].tone} title={STATUSES[step.status].meaning}>
              {step.status}
            </span>
          )}
          {outcome && (
            <span class="badge" data-state={outcome[0]}>
              <Icon name={outcome[0]} />
              {outcome[1]}
            </span>
          )}
          <small class="step-facts">
            {step.attempt > 1 && <span>attempt {step.attempt}</span>}
            {step.effect && !step.withheld && !(step.waits_for && step.effect === "idempotent") && (
              <span title="The tool’s effect">{step.effect}</span>
            )}
            {step.usage && step.usage.input_tokens + step.usage.output_tokens > 0 && (
              <span>tokens {tokens(step.usage)}</span>
            )}
            {step.usage && step.usage.cost !== null && <span>cost {cost(step.usage.cost)}</span>}
            {(step.ended_at !== null || outcome?.[0] === "running") && (
              <span>
                <Took of={step} />
              </span>
            )}
          </small>
          {actions}
        </header>
        <StepContent step={entry.paused ? { ...step, error: null } : step} runId={runId} task={task} />
        {entry.interrupts.map((interrupt) => (
          <Part key={interrupt.id} label={interrupt.answer ? "Decision" : "Request"}>
            {interrupt.answer ? (
              <Answer of={interrupt.answer} to={interrupt} />
            ) : (
              <span>
                <Message text={reasonOf(interrupt)} />{" "}
                {linksToRequests && <a href={requestLink(interrupt.id)}>Review the request</a>}
              </span>
            )}
          </Part>
        ))}
      </article>
    </div>
  );
}

export function PromptCard({ prompt }: { prompt: string }): JSX.Element {
  return (
    <div class="entry">
      <article class="step" data-kind="prompt" aria-label="Prompt">
        <header>
          <span class="step-icon">
            <Icon name="prompt" />
          </span>
          <b>Prompt</b>
        </header>
        <Value of={prompt} prose />
      </article>
    </div>
  );
}
