// What a tab remembers of requests while it shows other views or is loaded again, until its user signs out.

import { session } from "../api/session";
import { Shared } from "../shared";
import { keep, recall } from "../storage";

const MOST_REQUESTS = 100;

/** A value for each of the requests that were last given one. */
export class RequestMemory<T> extends Shared<ReadonlyMap<string, T>> {
  constructor(name: string) {
    super(new Map(JSON.parse(recall("sessionStorage", name) ?? "[]") as [string, T][]));
    this.listen((all) => keep("sessionStorage", name, all.size > 0 ? JSON.stringify([...all]) : null));
    session.listen(() => this.set(new Map()));
  }

  /** Without a value, it forgets the request. */
  put(key: string, value?: T): void {
    const others = [...this.value].filter(([each]) => each !== key);
    this.set(new Map(value === undefined ? others : [...others.slice(1 - MOST_REQUESTS), [key, value]]));
  }
}

/** After a restore, an id can be given to another request. */
export const keyOf = (request: { id: string; created_at: string }): string => `${request.id} ${request.created_at}`;
