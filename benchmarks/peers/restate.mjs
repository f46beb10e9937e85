import http2 from "node:http2";
import { createEndpointHandler, workflow } from "@restatedev/restate-sdk";
import { runAgent, runChain, runWaiter } from "./work.mjs";

const services = Object.entries({ agent: runAgent, chain: runChain }).map(([name, work]) =>
  workflow({ name, handlers: { run: (context, size) => work((step, action) => context.run(step, action), size) } }),
);
const waiter = {
  run: (context) =>
    runWaiter(
      (step, action) => context.run(step, action),
      () => context.promise("payment"),
    ),
  signal: (context, payload) => context.promise("payment").resolve(payload),
};
services.push(workflow({ name: "waiter", handlers: waiter }));

http2.createServer(createEndpointHandler({ services })).listen(process.env.PORT, "127.0.0.1");
