// The forms that answer an interrupt.

import type { JSX } from "preact";
import { useContext } from "preact/hooks";
import { isObject } from "../api/json";
import { useAction } from "../api/live";
import { CallerContext, useMay } from "../api/session";
import { type Interrupt, UNDO_TASK } from "../api/types";
import { Field } from "../parts/Controls";
import { DeliberateButton } from "../parts/Deliberate";
import { Icon } from "../parts/Icon";
import { Notice, Refused } from "../parts/Notice";
import { useObjectEditor } from "../parts/ObjectEditor";
import { QuestionForm } from "./QuestionForm";
import { forgetDraft, sendAnswer, useDraft } from "./answering";
import { keyOf } from "./memory";

interface DecisionProps {
  request: Interrupt;
  isEditable: boolean;
}

function Approval({ request, isEditable }: DecisionProps): JSX.Element {
  const [{ note = "", isEdited = false, edits = {} }, change] = useDraft(request);
  const asked = isObject(request.arguments) ? request.arguments : {};
  const editor = useObjectEditor(asked, edits, (typed) => change({ edits: typed }));
  const action = useAction();
  const { name } = useContext(CallerContext);
  const hasApproved = request.approvals?.some(({ caller }) => caller === name) === true;
  const approve = async (): Promise<void> => {
    // Another approver may edit them meanwhile, and this must not count for arguments that were never shown.
    const unedited = request.approvals_needed === undefined ? undefined : asked;
    await sendAnswer(request, "approved", { note: note || null, arguments: isEdited ? editor.read() : unedited });
    if (unedited) forgetDraft(keyOf(request));
  };
  const reject = (): Promise<void> => sendAnswer(request, "rejected", { note: note || null });
  const answering = { subject: [request, isEdited], disabled: action.busy };
  return (
    <div class="decision">
      {isEdited && (
        <fieldset>
          <legend>Arguments to use instead</legend>
          {editor.fields}
        </fieldset>
      )}
      <Field
        label="Note"
        hint={
          request.guardrail || request.task === UNDO_TASK
            ? "optional"
            : "optional; with a rejection, the agent is told it"
        }
        value={note}
        set={(text) => change({ note: text })}
      />
      {request.guardrail && <p class="faint">Rejecting fails the task.</p>}
      {request.task === UNDO_TASK && <p class="faint">Rejecting stops the undo, and the earlier effects stand.</p>}
      {hasApproved && <p role="status">Your approval is recorded. The call waits for somebody else’s.</p>}
      <Refused error={action.error} />
      <div class="actions">
        <DeliberateButton
          class="primary"
          {...answering}
          disabled={action.busy || (hasApproved && !isEdited)}
          onPress={() => action.start(approve)}
        >
          <Icon name="success" />
          {isEdited ? "Approve with edits" : "Approve"}
        </DeliberateButton>
        <DeliberateButton class="refusing" {...answering} onPress={() => action.start(reject)}>
          <Icon name="failed" />
          Reject
        </DeliberateButton>
        {(isEditable || isEdited) && (
          <DeliberateButton subject={isEdited} onPress={() => change({ isEdited: !isEdited })}>
            <Icon name="edit" />
            {isEdited ? "Keep as asked" : "Edit arguments"}
          </DeliberateButton>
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
  const [{ outcome, output = "", note = "" }, change] = useDraft(request);
  const action = useAction();
  const submit = (event: Event): void => {
    event.preventDefault();
    const body = { outcome, note: note || null, output: outcome === "ran" && output !== "" ? output : null };
    if (outcome) action.start(() => sendAnswer(request, outcome, body));
  };
  return (
    <form class="decision" onSubmit={submit}>
      <fieldset>
        <legend>Look in the receiving system first. What happened?</legend>
        {OUTCOMES.map(([value, label, meaning]) => (
          <label key={value} class="check choice">
            <input
              type="radio"
              name="outcome"
              checked={outcome === value}
              onChange={() => change({ outcome: value })}
            />
            <span>
              <b>{label}</b> <small>{meaning}</small>
            </span>
          </label>
        ))}
      </fieldset>
      {outcome === "ran" && (
        <Field label="What it returned" hint="optional" code value={output} set={(text) => change({ output: text })} />
      )}
      <Field label="Note" hint="optional" value={note} set={(text) => change({ note: text })} />
      <Refused error={action.error} />
      <div class="actions">
        <DeliberateButton class="primary" subject={[request, outcome]} disabled={!outcome || action.busy}>
          Resolve
        </DeliberateButton>
      </div>
    </form>
  );
}

export function Decision({ request, isEditable }: DecisionProps): JSX.Element {
  const { name, role } = useContext(CallerContext);
  if (!useMay("approver")) {
    return <Notice tone="pending">Your token has the role {role}. Answering needs an approver’s or an admin’s.</Notice>;
  }
  if (request.approvers && !request.approvers.some((each) => each === name || each === `token:${name}`)) {
    return (
      <Notice tone="pending">
        Only {request.approvers.join(", ")} may answer this, and you are signed in as {name}.
      </Notice>
    );
  }
  if (request.kind === "question") return <QuestionForm request={request} />;
  return request.kind === "outcome_unknown" ? (
    <Settlement request={request} />
  ) : (
    <Approval request={request} isEditable={isEditable} />
  );
}
