// An answer on its way from the form to the journal. The form goes as soon as anybody has answered, or its user moves
// on, so neither what was typed nor what became of it can be kept there.

import { BRIEF, asApiError, post } from "../api/client";
import type { Interrupt } from "../api/types";
import type { Edits } from "../parts/ObjectEditor";
import { useShared } from "../shared";
import { RequestMemory, keyOf } from "./memory";

export interface Draft {
  note?: string;
  isEdited?: boolean;
  edits?: Edits;
  outcome?: "ran" | "not_ran";
  output?: string;
  /** For a question: what is typed, or the JSON of what is chosen. */
  value?: string;
}

const drafts = new RequestMemory<Draft>("drafts");

export function useDraft(request: Interrupt): [Draft, (changed: Draft) => void] {
  const key = keyOf(request);
  const change = (changed: Draft): void => drafts.put(key, { ...drafts.value.get(key), ...changed });
  return [useShared(drafts).get(key) ?? {}, change];
}

export const forgetDraft = (key: string): void => drafts.put(key);

const VERBS = {
  approved: "approve",
  rejected: "reject",
  answered: "answer",
  ran: "resolve",
  not_ran: "resolve",
} as const;

/** The last answer that this tab sent to a request, unless the daemon has accepted it. */
export interface Sent {
  id: string;
  resolution: keyof typeof VERBS;
  note: string | null;
  /** As JSON: those that it would have the call use. */
  arguments: string;
  /** As JSON: the answer to a question. */
  value?: string;
  /** Whether this or an earlier try is still without a reply. */
  mayHaveArrived: boolean;
  /** Why it failed, until its user has been shown the request. */
  untold?: string;
}

export const unaccepted = new RequestMemory<Sent>("answers");

export async function sendAnswer(
  request: Interrupt,
  resolution: Sent["resolution"],
  body: { note: string | null; arguments?: object; outcome?: string; output?: string | null; value?: unknown },
): Promise<void> {
  const { id } = request;
  const key = keyOf(request);
  const sent = {
    id,
    resolution,
    note: body.note,
    arguments: JSON.stringify(body.arguments ?? request.arguments),
    value: JSON.stringify(body.value),
  };
  const earlierMayHave = unaccepted.value.get(key)?.mayHaveArrived === true;
  unaccepted.put(key, { ...sent, mayHaveArrived: true });
  try {
    await post(["interrupts", id, VERBS[resolution]], { ...body, omit: BRIEF });
  } catch (thrown) {
    const error = asApiError(thrown);
    unaccepted.put(key, { ...sent, mayHaveArrived: earlierMayHave || error.passes, untold: error.message });
    throw error;
  }
  unaccepted.put(key);
}

/** Whether the request's answer is the one that `caller` sent, whose reply was lost or is yet to come. */
export function wasRecorded(
  sent: Sent,
  { answer, approvals = [], arguments: asked }: Interrupt,
  caller: string,
): boolean {
  const isSent = (given: { caller: string | null; note: string | null }): boolean =>
    given.caller === caller && given.note === sent.note;
  if (!sent.mayHaveArrived || !answer || JSON.stringify(answer.arguments ?? asked) !== sent.arguments) return false;
  if (sent.resolution === "approved" && approvals.some(isSent)) return true;
  return isSent(answer) && answer.resolution === sent.resolution && JSON.stringify(answer.value) === sent.value;
}
