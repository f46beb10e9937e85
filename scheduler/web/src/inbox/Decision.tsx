// The forms that answer an interrupt.

import type { JSX } from "preact";
import { useContext, useState } from "preact/hooks";
import { post } from "../api/client";
import { isObject } from "../api/json";
import { useAction } from "../api/live";
import { CallerContext, useMay } from "../api/session";
import type { Interrupt } from "../api/types";
import { Field } from "../parts/Controls";
import { Icon } from "../parts/Icon";
import { Notice, Refused } from "../parts/Notice";
import { useObjectEditor } from "../parts/ObjectEditor";

interface DecisionProps {
  request: Interrupt;
  isEditable: boolean;
}

function Approval({ request, isEditable }: DecisionProps): JSX.Element {
  const editor = useObjectEditor(isObject(request.arguments) ? request.arguments : {});
  const [edits, setEdits] = useState(false);
  const [note, setNote] = useState("");
  const action = useAction();
  const answer = (verb: string, more: () => object = () => ({})): void =>
    action.start(() => post(["interrupts", request.id, verb], { note: note || null, ...more() }));
  return (
    <div class="decision">
      {edits && (
        <fieldset>
          <legend>Arguments to use instead</legend>
          {editor.fields}
        </fieldset>
      )}
      <Field
        label="Note"
        hint={request.guardrail ? "optional" : "optional; with a rejection, the agent is told it"}
        value={note}
        set={setNote}
      />
      {request.guardrail && <p class="faint">Rejecting fails the task.</p>}
      <Refused error={action.error} />
      <div class="actions">
        <button
          class="primary"
          disabled={action.busy}
          onClick={() => answer("approve", () => (edits ? { arguments: editor.read() } : {}))}
        >
          <Icon name="success" />
          {edits ? "Approve with edits" : "Approve"}
        </button>
        <button class="refusing" disabled={action.busy} onClick={() => answer("reject")}>
          <Icon name="failed" />
          Reject
        </button>
        {isEditable && (
          <button onClick={() => setEdits(!edits)}>
            <Icon name="edit" />
            {edits ? "Keep as asked" : "Edit arguments"}
          </button>
        )}
      </div>
    </div>
  );
}

const OUTCOMES = [
  ["ran", "It ran", "The task goes on, and the call is not sent again."],
  ["not_ran", "It did not run", "The call is sent again. If it did run, it will have happened twice."],
] as const;

function Settlement({ request }: { request: Interrupt }): JSX.Element {
  const [outcome, setOutcome] = useState<string>();
  const [output, setOutput] = useState("");
  const [note, setNote] = useState("");
  const action = useAction();
  const submit = (event: Event): void => {
    event.preventDefault();
    const body = { outcome, note: note || null, output: outcome === "ran" && output !== "" ? output : null };
    action.start(() => post(["interrupts", request.id, "resolve"], body));
  };
  return (
    <form class="decision" onSubmit={submit}>
      <fieldset>
        <legend>Look in the receiving system first. What happened?</legend>
        {OUTCOMES.map(([value, label, meaning]) => (
          <label key={value} class="check choice">
            <input type="radio" name="outcome" checked={outcome === value} onChange={() => setOutcome(value)} />
            <span>
              <b>{label}</b> <small>{meaning}</small>
            </span>
          </label>
        ))}
      </fieldset>
      {outcome === "ran" && <Field label="What it returned" hint="optional" code value={output} set={setOutput} />}
      <Field label="Note" hint="optional" value={note} set={setNote} />
      <Refused error={action.error} />
      <div class="actions">
        <button class="primary" disabled={!outcome || action.busy}>
          Resolve
        </button>
      </div>
    </form>
  );
}

export function Decision({ request, isEditable }: DecisionProps): JSX.Element {
  const { name, role } = useContext(CallerContext);
  if (!useMay("approver")) {
    return <Notice tone="pending">Your token has the role {role}. Answering needs an approver’s or an admin’s.</Notice>;
  }
  if (request.approvers && !request.approvers.includes(name)) {
    return (
      <Notice tone="pending">
        Only {request.approvers.join(", ")} may answer this, and you are signed in as {name}.
      </Notice>
    );
  }
  return request.kind === "outcome_unknown" ? (
    <Settlement request={request} />
  ) : (
    <Approval request={request} isEditable={isEditable} />
  );
}
