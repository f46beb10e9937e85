import http2 from "node:http2";
import { createEndpointHandler, workflow } from "@restatedev/restate-sdk";
import { runAgent, runChain } from "./work.mjs";

const services = Object.entries({ agent: runAgent, chain: runChain }).map(([name, work]) =>
  workflow({ name, handlers: { run: (context, size) => work((step, action) => context.run(step, action), size) } }),
);

http2.createServer(createEndpointHandler({ services })).listen(process.env.PORT, "127.0.0.1");
