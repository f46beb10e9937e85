// Of a call that needs several approvals: who has given one, and what they changed.

import type { JSX } from "preact";
import type { Interrupt } from "../api/types";
import { visible } from "../format";
import { When } from "../parts/Time";
import { Changes } from "./Changes";

export function Approvals({ request }: { request: Interrupt }): JSX.Element | null {
  const { approvals = [], approvals_needed: needed, answer, original_arguments: original } = request;
  if (needed === undefined) return null;
  const given = approvals.length + (answer?.resolution === "approved" ? 1 : 0);
  return (
    <section aria-label="Approvals">
      <h3>
        {given} of {needed} approvals
      </h3>
      {approvals.map(({ caller, by, note, at }) => (
        <p key={caller}>
          Approved by {caller}
          {by !== null && ` for ${visible(by)}`}, <When time={at} /> {note !== null && <q>{visible(note)}</q>}
        </p>
      ))}
      {original !== undefined && !answer?.arguments && <Changes asked={original} approved={request.arguments} />}
      {!answer && <p class="faint">An edit voids the approvals before it, and one rejection ends the request.</p>}
    </section>
  );
}
