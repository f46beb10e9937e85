import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Journal, Step } from "../api/types";
import { asText, count } from "../format";
import { useMayClear } from "../overruling/RunActions";
import { Check, JumpToEnd, Search, useSearch } from "../parts/Controls";
import { Empty, Loaded } from "../parts/Notice";
import { Windowed } from "../parts/Windowed";
import { here, replaceWith, useRoute } from "../routes";
import { Divergence, PromptCard, StepCard } from "./StepCard";
import type { TaskProps } from "./TaskView";
import { entriesOf, useJournal } from "./journal";

const LONG = 12;
const FIRST_SCREEN = 3;

const mentions = (step: Step, search: string): boolean =>
  [step.name, step.agent, step.status, step.text, step.arguments, step.result, step.error, step.check].some(
    (part) => part && asText(part).toLowerCase().includes(search),
  );

function Steps({ journal, mayClear }: { journal: Journal; mayClear: boolean }): JSX.Element {
  const { query } = useRoute();
  const search = useSearch();
  const hides = query.superseded === "hidden";
  const entries = useMemo(() => entriesOf(journal), [journal]);
  const shown = useMemo(
    () => entries.filter(({ step }) => !(hides && step.status === "superseded") && (!search || mentions(step, search))),
    [entries, hides, search],
  );
  const chosen = shown.findIndex(({ step }) => `${step.step}` === query.step);
  const latest = journal.supersessions.at(-1);
  if (entries.length === 0 && journal.prompt === null) {
    return (
      <section class="card">
        <Empty icon="prompt" title="No steps yet" />
      </section>
    );
  }
  return (
    <>
      <div class="toolbar">
        <span class="faint">
          {shown.length < entries.length && `${shown.length} of `}
          {count(entries.length, "step")}
        </span>
        {latest && (
          <Check on={hides} set={(on) => replaceWith(here({ superseded: on ? "hidden" : null }))}>
            Hide superseded
          </Check>
        )}
        <Search label="Find in the steps" />
        {shown.length > LONG && <JumpToEnd />}
      </div>
      {latest && !shown.slice(0, FIRST_SCREEN).some(({ step }) => step.step === latest.step) && (
        <a class="quiet" href={here({ step: latest.step, superseded: null, q: null })}>
          <Divergence of={latest} />
        </a>
      )}
      {journal.prompt !== null && !search && <PromptCard prompt={journal.prompt} />}
      <Windowed
        label="Steps"
        items={shown}
        rowHeight={110}
        wanted={chosen}
        row={(entry, index) => (
          <StepCard
            key={entry.step.step}
            entry={entry}
            runId={journal.run_id}
            task={journal.task}
            chosen={index === chosen}
            linksToRequests
            actions={
              mayClear &&
              entry.step.kind !== "check" &&
              entry.step.status !== "superseded" && (
                <a class="step-action" href={here({ do: "clear", from: entry.step.step })}>
                  Clear from here
                </a>
              )
            }
          />
        )}
      />
    </>
  );
}

export function Transcript({ run, task }: TaskProps): JSX.Element {
  const mayClear = useMayClear(run, task);
  return (
    <Loaded from={useJournal(run.run_id, task.id)}>
      {(journal) => <Steps journal={journal} mayClear={mayClear} />}
    </Loaded>
  );
}
