// Workflows start at once, without a queue. Without a Conductor key DBOS talks only to its database.
import { DBOS } from "@dbos-inc/dbos-sdk";
import { runAgent, runChain, serve } from "./work.mjs";

const step = (name, action) => DBOS.runStep(action, { name });

function durable(name, work) {
  const registered = DBOS.registerWorkflow((size) => work(step, size), { name });
  return (id, size) => DBOS.withNextWorkflowID(id, () => registered(size));
}

const workflows = { agent: durable("agent", runAgent), chain: durable("chain", runChain) };
DBOS.setConfig({ name: "bench", systemDatabaseUrl: process.env.DATABASE_URL, enableOTLP: false, logLevel: "warn" });
await DBOS.launch();
serve(workflows);
