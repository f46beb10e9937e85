// Tells people that what they answered did not count.

import type { JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { sentence } from "../format";
import { Notice } from "../parts/Notice";
import { Message } from "../parts/Value";
import { requestLink } from "../routes";
import { useShared } from "../shared";
import { type Sent, unaccepted } from "./answering";

const NAMES: Record<Sent["resolution"], string> = {
  approved: "approval",
  rejected: "rejection",
  answered: "answer",
  ran: "answer “It ran”",
  not_ran: "answer “It did not run”",
};

export const yourAnswer = (sent: Sent): string => `Your ${NAMES[sent.resolution]}`;

/** On every view, for those who moved on before the refusal came. It lasts until they have opened the request. */
export function UnrecordedElsewhere({ shown }: { shown?: string }): JSX.Element {
  const untold = [...useShared(unaccepted)].filter(([, sent]) => sent.untold !== undefined);
  useLayoutEffect(() => {
    for (const [key, sent] of untold) if (sent.id === shown) unaccepted.put(key, { ...sent, untold: undefined });
  });
  const elsewhere = untold.filter(([, sent]) => sent.id !== shown);
  return (
    <>
      {elsewhere.map(([key, sent]) => (
        <div key={key} role="alert">
          <Notice
            tone="failed"
            title={`${yourAnswer(sent)} for ${sent.id} ${sent.mayHaveArrived ? "may not have been" : "was not"} recorded`}
            actions={
              <a class="button" href={requestLink(sent.id)} aria-label={`Open ${sent.id}`}>
                Open
              </a>
            }
          >
            <Message text={sentence(sent.untold ?? "")} />
          </Notice>
        </div>
      ))}
    </>
  );
}
