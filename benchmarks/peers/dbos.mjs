// Workflows start at once, without a queue. Without a Conductor key DBOS talks only to its database.
import { DBOS } from "@dbos-inc/dbos-sdk";
import { runAgent, runChain, runWaiter, serve } from "./work.mjs";

const step = (name, action) => DBOS.runStep(action, { name });

function durable(name, work) {
  const registered = DBOS.registerWorkflow((size) => work(step, size), { name });
  return (id, size) => DBOS.withNextWorkflowID(id, () => registered(size));
}

const workflows = { agent: durable("agent", runAgent), chain: durable("chain", runChain) };
const receive = () => DBOS.recv("payment", 3600);
const waiter = DBOS.registerWorkflow(() => runWaiter(step, receive), { name: "waiter" });
const handles = new Map(); // One that this process started has its result without polling.
DBOS.setConfig({ name: "bench", systemDatabaseUrl: process.env.DATABASE_URL, enableOTLP: false, logLevel: "warn" });
await DBOS.launch();
serve(workflows, {
  start: async (id) => void handles.set(id, await DBOS.startWorkflow(waiter, { workflowID: id })()),
  signal: (id, payload) => DBOS.send(id, payload, "payment"),
  attach: (id) => handles.get(id).getResult(),
});
