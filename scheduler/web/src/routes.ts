// Every view has a URL, in the fragment: #/runs/r1/tasks/settle?view=logs. scheduler/web/links.cpp writes some too.

import { type Query, queryText } from "./api/client";
import { Shared, useShared } from "./shared";

export interface Route {
  path: string[];
  query: Partial<Record<string, string>>;
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function currentRoute(): Route {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  return {
    path: path.split("/").filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(query.join("?"))),
  };
}

const route = new Shared(currentRoute());
addEventListener("hashchange", () => route.set(currentRoute()));

export const useRoute = (): Route => useShared(route);

export const link = (path: string[], query: Query = {}): string =>
  `#/${path.map(encodeURIComponent).join("/")}${queryText(query)}`;
export const dagLink = (dag: string, query?: Query): string => link(["dags", dag], query);
export const runLink = (run: string, query?: Query): string => link(["runs", run], query);
export const taskLink = (run: string, task: string, query?: Query): string => link(["runs", run, "tasks", task], query);
export const requestLink = (id: string, query?: Query): string => link(["inbox", id], query);

/** This view, with these parts of its query changed. */
export const here = (changed: Query): string => link(route.value.path, { ...route.value.query, ...changed });

/** Goes there in place of this entry of the history. */
export function replaceWith(target: string): void {
  history.replaceState(null, "", target);
  route.set(currentRoute());
}
