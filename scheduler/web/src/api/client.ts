import { parseJson } from "./json";
import { session, signOut } from "./session";
import type { Refusal } from "./types";

export type Query = Record<string, string | number | null | undefined>;

export class ApiError extends Error {
  constructor(
    /** 0 if no reply came. */
    readonly status: number,
    readonly type: string,
    message: string,
  ) {
    super(message);
  }

  /** Whether asking again may help. */
  get passes(): boolean {
    return this.status === 0 || this.status >= 500;
  }
}

export function asApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  return new ApiError(400, "UsageError", error instanceof Error ? error.message : String(error));
}

export function queryText(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const pairs = given.map(([name, value]) => `${name}=${encodeURIComponent(value ?? "")}`);
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

// Relative, so that the page works below any path of a proxy.
function urlOf(path: string[], query: Query): string {
  // A browser would resolve these, and ask for another route.
  if (path.some((segment) => /^\.{0,2}$/.test(segment))) throw new ApiError(404, "NotFoundError", "That is not an id.");
  return `api/v1/${path.map(encodeURIComponent).join("/")}${queryText(query)}`;
}

function noReply(method?: string): ApiError {
  const advice = method === "POST" ? " The request may have been carried out, so look before you try again." : "";
  return new ApiError(0, "ConnectionError", `The daemon did not answer.${advice}`);
}

async function refusalIn(response: Response): Promise<ApiError> {
  try {
    const { error } = (await response.json()) as Refusal;
    return new ApiError(response.status, error.type, error.message);
  } catch {
    return new ApiError(response.status, "ConnectionError", `The server answered with status ${response.status}.`);
  }
}

/** Throws an ApiError unless the reply is a success. */
export async function send(
  path: string[],
  query: Query,
  how: RequestInit,
  token = session.value.token,
): Promise<Response> {
  const headers = { Authorization: `Bearer ${token ?? ""}` };
  const response = await fetch(urlOf(path, query), { ...how, headers, redirect: "error" }).catch(() => {
    throw noReply(how.method);
  });
  if (response.ok) return response;
  if (response.status === 401 && token === session.value.token) signOut("Your token is no longer valid.");
  throw await refusalIn(response);
}

// Longer than a clear waits for running calls by default. A request must not leave long after its click.
const PATIENCE_MS = 45_000;

async function exchange<T>(path: string[], query: Query, how: RequestInit): Promise<T> {
  const response = await send(path, query, { ...how, signal: AbortSignal.timeout(PATIENCE_MS) });
  const text = await response.text().catch(() => {
    throw noReply(how.method);
  });
  return parseJson(text) as T;
}

export const get = <T>(path: string[], query: Query = {}): Promise<T> => exchange(path, query, {});

/** The `omit` of a request that answers with a run, of which no task or request is needed. */
export const BRIEF = "instances,outputs,interrupts";

export const post = <T>(path: string[], body: object = {}): Promise<T> =>
  exchange(path, {}, { method: "POST", body: JSON.stringify(body) });
