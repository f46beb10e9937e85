import type { JSX } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useEventStream } from "../api/events";
import { useGet } from "../api/live";
import { CallerContext, session } from "../api/session";
import type { Caller } from "../api/types";
import { DagList } from "../dags/DagList";
import { DagView } from "../dags/DagView";
import { Inbox } from "../inbox/Inbox";
import { UnrecordedElsewhere } from "../inbox/Unrecorded";
import { Heading } from "../parts/Heading";
import { Empty, Loaded, Notice } from "../parts/Notice";
import { link, useRoute } from "../routes";
import { RunList } from "../runs/RunList";
import { RunView } from "../runs/RunView";
import { useShared } from "../shared";
import { TaskView } from "../tasks/TaskView";
import { SignIn } from "./SignIn";
import { TopBar } from "./TopBar";

function viewAt(path: string[]): JSX.Element {
  const [section = "dags", id, below, task] = path;
  if (section === "dags" && path.length <= 2) return id ? <DagView id={id} /> : <DagList />;
  if (section === "inbox" && path.length <= 2) return <Inbox chosen={id} />;
  if (section === "runs" && path.length <= 2) return id ? <RunView id={id} /> : <RunList />;
  if (section === "runs" && id && below === "tasks" && task && path.length === 4)
    return <TaskView runId={id} id={task} />;
  return (
    <>
      <Heading title="No such page" />
      <Empty icon="search" title="There is nothing at this address">
        <a href={link(["dags"])}>Go to the DAGs</a>
      </Empty>
    </>
  );
}

function View({ path }: { path: string[] }): JSX.Element {
  const [fault] = useErrorBoundary() as [unknown, unknown];
  if (!fault) return viewAt(path);
  return (
    <Empty icon="warning" title="The page could not show this">
      Reload it, in case the daemon was upgraded. {fault instanceof Error && fault.message}
    </Empty>
  );
}

function SignedIn({ caller }: { caller: Caller }): JSX.Element {
  const { path } = useRoute();
  const [isLive, setLive] = useState<boolean>();
  const [section, run, , task] = path;
  useEventStream(section === "runs" ? run : undefined, task !== undefined, setLive);
  const main = useRef<HTMLElement>(null);
  const place = link(path);
  const shown = useRef(place);
  useLayoutEffect(() => {
    if (shown.current === place) return;
    shown.current = place;
    scrollTo(0, 0);
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
  }, [place]);
  return (
    <CallerContext.Provider value={caller}>
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <TopBar isLive={isLive} />
      <main ref={main} tabIndex={-1}>
        {isLive === false && (
          <Notice tone="waiting" icon="warning" title="The daemon is not answering">
            What you see may be out of date. The page catches up as soon as it is back.
          </Notice>
        )}
        <UnrecordedElsewhere shown={section === "inbox" ? path[1] : undefined} />
        <View key={path[0] === "inbox" ? "inbox" : place} path={path} />
      </main>
    </CallerContext.Provider>
  );
}

function WithToken(): JSX.Element {
  const caller = useGet<Caller>(["caller"], {}, () => false);
  return <Loaded from={caller}>{(known) => <SignedIn caller={known} />}</Loaded>;
}

export function App(): JSX.Element {
  const { token, ended } = useShared(session);
  return token === null ? <SignIn ended={ended} /> : <WithToken key={token} />;
}
