import type { JSX } from "preact";
import type { Interrupt, TaskState } from "../api/types";
import { visible } from "../format";
import { When } from "../parts/Time";
import { Changes } from "./Changes";

export type Given = NonNullable<Interrupt["answer"]>;

export const RESOLUTIONS: Record<Given["resolution"], [Extract<TaskState, "success" | "failed" | "pending">, string]> =
  {
    approved: ["success", "Approved"],
    rejected: ["failed", "Rejected"],
    ran: ["success", "Confirmed to have run"],
    not_ran: ["pending", "Confirmed not to have run"],
    withdrawn: ["pending", "Withdrawn"],
    expired: ["pending", "Expired"],
  };

/** Who closed an interrupt, how and when, and what they changed in the arguments that were `asked` for. */
export function Answer({ of, asked }: { of: Given; asked: unknown }): JSX.Element {
  return (
    <div>
      <b>{RESOLUTIONS[of.resolution][1]}</b>
      {of.caller !== null && ` by ${of.caller}`}
      {of.by !== null && ` for ${visible(of.by)}`}
      {of.arguments && " with edits"}, <When time={of.at} />
      {of.note !== null && <q>{visible(of.note)}</q>}
      {of.arguments && <Changes asked={asked} approved={of.arguments} />}
    </div>
  );
}
