import type { JSX } from "preact";
import { duration, moment, relative } from "../format";
import { Shared, useShared } from "../shared";

const second = new Shared(0);
setInterval(() => second.set(second.value + 1), 1_000);

/** The component shows itself anew each second. */
export function useNow(): number {
  useShared(second);
  return Date.now();
}

export function When({ time }: { time: string | null }): JSX.Element {
  const now = useNow();
  if (time === null) return <span class="faint">–</span>;
  return (
    <time dateTime={time} title={moment(time)}>
      {relative(time, now)}
    </time>
  );
}

export interface Period {
  started_at: string | null;
  ended_at: string | null;
}

export function lengthOf({ started_at, ended_at }: Period, now: number): number {
  return started_at === null ? 0 : (ended_at === null ? now : Date.parse(ended_at)) - Date.parse(started_at);
}

function Ticking({ of }: { of: Period }): JSX.Element {
  return <>{duration(lengthOf(of, useNow()))}</>;
}

export function Took({ of }: { of: Period }): JSX.Element {
  if (of.started_at === null) return <span class="faint">–</span>;
  return of.ended_at === null ? <Ticking of={of} /> : <>{duration(lengthOf(of, 0))}</>;
}
