import type { JSX } from "preact";
import type { Interrupt, TaskState } from "../api/types";
import { visible } from "../format";
import { When } from "../parts/Time";
import { Exact } from "../parts/Value";
import { Changes } from "./Changes";

export type Given = NonNullable<Interrupt["answer"]>;

export const RESOLUTIONS: Record<Given["resolution"], [Extract<TaskState, "success" | "failed" | "pending">, string]> =
  {
    approved: ["success", "Approved"],
    rejected: ["failed", "Rejected"],
    answered: ["success", "Answered"],
    ran: ["success", "Confirmed to have run"],
    not_ran: ["pending", "Confirmed not to have run"],
    withdrawn: ["pending", "Withdrawn"],
    expired: ["pending", "Expired"],
  };

/** Who closed the request, how and when, and what they answered or changed in its arguments. */
export function Answer({ of, to }: { of: Given; to: Interrupt }): JSX.Element {
  const isDeclined = to.kind === "question" && of.resolution === "rejected";
  return (
    <div>
      <b>{isDeclined ? "Declined" : RESOLUTIONS[of.resolution][1]}</b>
      {of.caller !== null && ` by ${of.caller}`}
      {of.by !== null && ` for ${visible(of.by)}`}
      {of.arguments && " with edits"}, <When time={of.at} />
      {of.note !== null && <q>{visible(of.note)}</q>}
      {of.value !== undefined && <Exact of={of.value} />}
      {of.arguments && <Changes asked={to.original_arguments ?? to.arguments} approved={of.arguments} />}
    </div>
  );
}
