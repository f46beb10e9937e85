import type { JSX } from "preact";
import type { Interrupt, TaskState } from "../api/types";
import { oneLine, visible } from "../format";
import { When } from "../parts/Time";

type Given = NonNullable<Interrupt["answer"]>;

export const RESOLUTIONS: Record<Given["resolution"], [Extract<TaskState, "success" | "failed" | "pending">, string]> =
  {
    approved: ["success", "Approved"],
    rejected: ["failed", "Rejected"],
    ran: ["success", "Confirmed to have run"],
    not_ran: ["pending", "Confirmed not to have run"],
    withdrawn: ["pending", "Withdrawn"],
    expired: ["pending", "Expired"],
  };

/** Who closed an interrupt, how and when. */
export function Answer({ of }: { of: Given }): JSX.Element {
  return (
    <span>
      <b>{RESOLUTIONS[of.resolution][1]}</b>
      {of.caller !== null && ` by ${of.caller}`}
      {of.by !== null && ` for ${visible(of.by)}`}, <When time={of.at} />
      {of.arguments && (
        <>
          , with the arguments changed to <code>{oneLine(of.arguments, 2_000)}</code>
        </>
      )}
      {of.note !== null && <q>{visible(of.note)}</q>}
    </span>
  );
}
