// `./dev lint javascript` makes "openapi" from docs/openapi.json, so the page is checked against the public API.

import type { components } from "openapi";

type Schemas = components["schemas"];

/** The id of the task that undoes a run. */
export const UNDO_TASK = "@undo";

export type Caller = Schemas["Caller"];
export type Dag = Schemas["Dag"];
export type DagPage = Schemas["DagPage"];
export type DryRun = Schemas["DryRun"];
export type Effect = Schemas["Effect"];
export type Failure = Schemas["Failure"];
export type Interrupt = Schemas["Interrupt"];
export type InterruptPage = Schemas["InterruptPage"];
export type Journal = Schemas["Journal"];
export type Logs = Schemas["Logs"];
export type Refusal = Schemas["Refusal"];
export type Reopening = Schemas["Clear"];
export type Role = Schemas["Role"];
export type Run = Schemas["Run"];
export type RunPage = Schemas["RunPage"];
export type RunState = Schemas["RunState"];
export type RunSummary = Schemas["RunSummary"];
export type ServerEvent = Schemas["Event"];
export type Step = Schemas["Step"];
export type Supersession = Schemas["Supersession"];
export type Task = Schemas["Task"];
export type TaskForecast = Schemas["TaskForecast"];
export type TaskState = Schemas["TaskState"];
export type Undo = Schemas["Undo"];
export type Usage = Schemas["Usage"];
export type Wait = Schemas["Wait"];
