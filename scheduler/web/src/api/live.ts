// What components read from the API and send to it.

import { useEffect, useRef, useState } from "preact/hooks";
import { type ApiError, type Query, asApiError, get } from "./client";
import { type Change, changes, refreshAll } from "./events";

export interface Live<T> {
  data?: T;
  /** Beside `data` only if it may pass; then the data is from before. */
  error?: ApiError;
}

const SHORTEST_REST_MS = 200;
const RETRY_MS = 2_000;
// So a view takes at most a fifth of the daemon's time and the browser's, however many events come.
const REST_PER_READ = 4;

/** Reads now, and again after each change that `concerns` it. `key` must cover all that `read` depends on. */
export function useLive<T>(key: unknown[], read: () => Promise<T>, concerns: (change: Change) => boolean): Live<T> {
  const id = JSON.stringify(key);
  const [state, setState] = useState<Live<T> & { id?: string }>({});
  const latest = useRef({ read, concerns });
  latest.current = { read, concerns };

  useEffect(() => {
    const work = { wanted: true, stale: false, busy: false };
    const readOnce = async (): Promise<number> => {
      const began = performance.now();
      try {
        const data = await latest.current.read();
        if (work.wanted) setState({ id, data });
        return Math.max(SHORTEST_REST_MS, REST_PER_READ * (performance.now() - began));
      } catch (thrown) {
        const error = asApiError(thrown);
        if (work.wanted) setState((old) => ({ id, error, data: error.passes && old.id === id ? old.data : undefined }));
        work.stale ||= error.passes;
        return error.passes ? RETRY_MS : SHORTEST_REST_MS;
      }
    };
    const refresh = async (): Promise<void> => {
      work.stale = true;
      if (work.busy) return;
      work.busy = true;
      while (work.stale && work.wanted) {
        work.stale = false;
        const rest = await readOnce();
        await new Promise((wake) => setTimeout(wake, rest));
      }
      work.busy = false;
    };
    void refresh();
    const stopListening = changes.listen((change) => {
      if (change.type === "anything" || latest.current.concerns(change)) void refresh();
    });
    return () => {
      work.wanted = false;
      stopListening();
    };
  }, [id]);

  return state.id === id ? state : {};
}

export function useGet<T>(path: string[], query: Query, concerns: (change: Change) => boolean): Live<T> {
  return useLive([path, query], () => get<T>(path, query), concerns);
}

export interface Action {
  /** Does nothing while an earlier one is under way. */
  start: (work: () => Promise<unknown>) => void;
  busy: boolean;
  error?: ApiError;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "start">>({ busy: false });
  const busy = useRef(false);
  const carryOut = async (work: () => Promise<unknown>): Promise<void> => {
    if (busy.current) return;
    busy.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: asApiError(error) });
    }
    busy.current = false;
    refreshAll();
  };
  return { ...state, start: (work) => void carryOut(work) };
}
