// The event stream. Events only say what to read again: nothing is replayed, so each new connection makes all
// views read again, and that is also how they get over a restart of the daemon.

import { createParser } from "eventsource-parser";
import { useEffect } from "preact/hooks";
import { Shared } from "../shared";
import { type Query, send } from "./client";
import type { ServerEvent } from "./types";

export type Change = ServerEvent | { type: "anything" | "other_runs" };

export const changes = new Shared<Change>({ type: "anything" });

export const refreshAll = (): void => changes.set({ type: "anything" });

export const ofAnyRun = (change: Change): boolean => ["run", "task", "released"].includes(change.type);
export const ofDag = (dag: string) => (change: Change) => ofAnyRun(change) && "dag" in change && change.dag === dag;
export const ofRun = (run: string) => (change: Change) =>
  "run_id" in change && change.run_id === run && change.type !== "output";
export const ofTask = (run: string, task: string) => (change: Change) =>
  "task" in change && change.run_id === run && change.task === task;
export const ofInterrupts = (change: Change): boolean => change.type === "interrupt" || change.type === "other_runs";

const SILENCE_MS = 40_000; // The server sends a comment every 15 s.
const OTHER_RUNS_MS = 15_000; // A stream of one run says nothing of the rest of the inbox.
const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 5_000;

async function readStream(query: Query, stop: AbortSignal, onOpen: () => void): Promise<void> {
  const silence = new AbortController();
  const giveUpLater = (): number => setTimeout(() => silence.abort(), SILENCE_MS);
  let timer = giveUpLater();
  try {
    const response = await send(["events"], query, { signal: AbortSignal.any([stop, silence.signal]) });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    const parser = createParser({ onEvent: ({ data }) => changes.set(JSON.parse(data) as ServerEvent) });
    onOpen();
    for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
      clearTimeout(timer);
      timer = giveUpLater();
      parser.feed(part.value);
    }
  } finally {
    clearTimeout(timer);
  }
}

async function follow(query: Query, stop: AbortSignal, tell: (isOpen: boolean) => void): Promise<void> {
  let wait = FIRST_WAIT_MS;
  const onOpen = (): void => {
    wait = FIRST_WAIT_MS;
    tell(true);
    refreshAll();
  };
  const isWanted = (): boolean => !stop.aborted;
  while (isWanted()) {
    await readStream(query, stop, onOpen).catch(() => undefined);
    if (isWanted()) tell(false);
    await new Promise((wake) => setTimeout(wake, wait));
    wait = Math.min(2 * wait, LONGEST_WAIT_MS);
  }
}

/**
 * Feeds `changes`: with all that happens in one run, or without one with the states of all. A browser has six
 * connections to a server for all its tabs, so a tab has one stream, and only while it is visible.
 */
export function useEventStream(run: string | undefined, withOutput: boolean, tell: (isOpen: boolean) => void): void {
  const type = `run,task,interrupt,released,dags${run ? ",step_started,step" : ""}${withOutput ? ",output" : ""}`;
  useEffect(() => {
    let stop = new AbortController();
    const adjust = (): void => {
      stop.abort();
      stop = new AbortController();
      if (!document.hidden) void follow({ type, run }, stop.signal, tell);
    };
    adjust();
    const timer = setInterval(() => run && !document.hidden && changes.set({ type: "other_runs" }), OTHER_RUNS_MS);
    document.addEventListener("visibilitychange", adjust);
    return () => {
      document.removeEventListener("visibilitychange", adjust);
      clearInterval(timer);
      stop.abort();
    };
  }, [type, run, tell]);
}
