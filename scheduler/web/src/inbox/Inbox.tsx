// The open requests beside the chosen one. A phone shows one or the other.

import type { JSX } from "preact";
import { ofInterrupts } from "../api/events";
import { useGet } from "../api/live";
import type { Interrupt, InterruptPage } from "../api/types";
import { visible } from "../format";
import { Paging } from "../parts/Controls";
import { Heading } from "../parts/Heading";
import { Icon } from "../parts/Icon";
import { Empty, Loaded } from "../parts/Notice";
import { When } from "../parts/Time";
import { Windowed } from "../parts/Windowed";
import { link, requestLink, useRoute } from "../routes";
import { Request } from "./Request";
import { excerptOf, question } from "./question";

const ICONS = { approval: "approval", guardrail: "guardrail", outcome_unknown: "warning", question: "prompt" } as const;

function Item({ request, href, chosen }: { request: Interrupt; href: string; chosen: boolean }): JSX.Element {
  return (
    <div role="listitem">
      <a class="item" href={href} aria-current={chosen}>
        <Icon name={ICONS[request.kind]} />
        <b>{question(request)}</b>
        <code>{excerptOf(request, 120)}</code>
        <small>
          {request.dag} · {visible(request.task)} · <When time={request.created_at} />
        </small>
      </a>
    </div>
  );
}

export function Inbox({ chosen }: { chosen?: string }): JSX.Element {
  const { dag, cursor } = useRoute().query;
  const page = useGet<InterruptPage>(["interrupts"], { dag, cursor }, ofInterrupts);
  const open = page.data?.interrupts ?? [];
  const next = open.find(({ id }) => id !== chosen);
  const showAll = dag && (
    <>
      Only {dag}. <a href={link(["inbox"])}>Show all</a>
    </>
  );
  return (
    <div class={chosen ? "inbox has-chosen" : "inbox"}>
      <div class="inbox-list">
        <Heading title="Inbox">{showAll}</Heading>
        <section class="card">
          <Loaded from={page}>
            {() =>
              open.length === 0 ? (
                <Empty icon="inbox" title="Nothing is waiting">
                  Approvals, questions and calls with an unknown outcome appear here.
                </Empty>
              ) : (
                <Windowed
                  label="Open requests"
                  items={open}
                  rowHeight={88}
                  row={(each) => (
                    <Item
                      key={each.id}
                      request={each}
                      href={requestLink(each.id, { dag, cursor })}
                      chosen={each.id === chosen}
                    />
                  )}
                />
              )
            }
          </Loaded>
        </section>
        <Paging next={page.data?.next_cursor ?? null} />
      </div>
      {chosen && (
        <div class="inbox-request">
          <a class="back" href={link(["inbox"], { dag, cursor })}>
            Inbox
          </a>
          <Request key={chosen} id={chosen} next={next && requestLink(next.id, { dag, cursor })} />
        </div>
      )}
    </div>
  );
}
