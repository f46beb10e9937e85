// What stands in place of the form once a request is closed.

import type { JSX } from "preact";
import { useContext, useEffect, useRef } from "preact/hooks";
import { CallerContext } from "../api/session";
import type { Interrupt } from "../api/types";
import { DeliberateLink } from "../parts/Deliberate";
import { Notice } from "../parts/Notice";
import { runLink } from "../routes";
import { useShared } from "../shared";
import { Answer, type Given, RESOLUTIONS } from "./Answer";
import { yourAnswer } from "./Unrecorded";
import { forgetDraft, unaccepted, wasRecorded } from "./answering";
import { keyOf } from "./memory";

interface OutcomeProps {
  request: Interrupt;
  answer: Given;
  /** Whether it was closed before its reader's eyes, who may have been about to answer. */
  wasOpen: boolean;
  next?: string;
}

function Verdict({ request, answer, wasOpen }: OutcomeProps): JSX.Element {
  const { name } = useContext(CallerContext);
  const sent = useShared(unaccepted).get(keyOf(request));
  const given = <Answer of={answer} to={request} />;
  if (sent && !wasRecorded(sent, request, name)) {
    return (
      <div role="alert">
        <Notice tone="failed" title={`${yourAnswer(sent)} was not recorded`}>
          <p>The request had already been closed, and this is what counts:</p>
          {given}
        </Notice>
      </div>
    );
  }
  if (wasOpen && answer.caller !== name) {
    return (
      <Notice tone="waiting" icon="info" title="This was closed while you had it open, and not by you">
        {given}
      </Notice>
    );
  }
  const [tone] = RESOLUTIONS[answer.resolution];
  return (
    <Notice tone={tone} icon={tone === "failed" ? "failed" : undefined}>
      {given}
    </Notice>
  );
}

export function Outcome(props: OutcomeProps): JSX.Element {
  const { request, wasOpen, next } = props;
  const element = useRef<HTMLDivElement>(null);
  const key = keyOf(request);
  useEffect(() => forgetDraft(key), [key]);
  // The button that was pressed is gone, and the focus with it. So is the form's height, which moves this up.
  useEffect(() => {
    if (document.activeElement === document.body) element.current?.focus({ preventScroll: true });
    if (wasOpen) element.current?.scrollIntoView({ block: "nearest" });
  }, [wasOpen]);
  return (
    <div ref={element} role="status" tabIndex={-1} class="outcome">
      <Verdict {...props} />
      <div class="actions">
        <DeliberateLink href={runLink(request.run_id)}>Watch the run</DeliberateLink>
        {next && <DeliberateLink href={next}>Next request</DeliberateLink>}
      </div>
    </div>
  );
}
