import type { JSX } from "preact";
import { useContext } from "preact/hooks";
import { ofInterrupts } from "../api/events";
import { useGet } from "../api/live";
import { CallerContext, signOut } from "../api/session";
import type { InterruptPage } from "../api/types";
import { Icon } from "../parts/Icon";
import { link, useRoute } from "../routes";
import { useShared } from "../shared";
import { nextTheme, theme } from "./theme";

const SECTIONS = [
  ["dags", "DAGs"],
  ["runs", "Runs"],
  ["inbox", "Inbox"],
] as const;
const MOST_COUNTED = 99;

function InboxCount(): JSX.Element | null {
  const { data } = useGet<InterruptPage>(["interrupts"], { limit: MOST_COUNTED + 1 }, ofInterrupts);
  const open = data?.interrupts.length ?? 0;
  return open === 0 ? null : <span class="count">{open > MOST_COUNTED ? `${MOST_COUNTED}+` : open}</span>;
}

export function TopBar({ isLive }: { isLive?: boolean }): JSX.Element {
  const [section = "dags"] = useRoute().path;
  const caller = useContext(CallerContext);
  const themeLabel = `Theme: ${useShared(theme)}`;
  return (
    <header class="top">
      <a class="brand" href={link(["dags"])}>
        <img src="icon.svg" alt="" width={26} height={26} />
        Perdure
      </a>
      <nav class="sections" aria-label="Sections">
        {SECTIONS.map(([name, label]) => (
          <a key={name} href={link([name])} aria-current={name === section && "page"}>
            <Icon name={name} />
            {label}
            {name === "inbox" && <InboxCount />}
          </a>
        ))}
      </nav>
      <span class="connection" role="status" data-state={isLive ? "success" : "waiting"}>
        {isLive ? "Live" : isLive === undefined ? "Connecting" : "Reconnecting"}
      </span>
      <span class="caller">
        <b>{caller.name}</b> {caller.roles.join(", ")}
      </span>
      <button class="plain" onClick={nextTheme} aria-label={themeLabel} title={themeLabel}>
        <Icon name={theme.value} />
      </button>
      <button class="plain" onClick={() => signOut()} aria-label="Sign out" title="Sign out">
        <Icon name="leave" />
      </button>
    </header>
  );
}
