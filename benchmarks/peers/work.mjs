// The work that every peer makes durable, and the server through which the libraries among them are triggered.
import http from "node:http";
import { json } from "node:stream/consumers";

const connections = new http.Agent({ keepAlive: true });

function postToStub(path, value) {
  const options = { host: "127.0.0.1", port: process.env.STUB_PORT, method: "POST", path, agent: connections };
  return new Promise((resolve, reject) => {
    const request = http.request(options, (response) => {
      let text = "";
      response.setEncoding("utf8").on("data", (piece) => (text += piece));
      response.on("end", () => (response.statusCode === 200 ? resolve(JSON.parse(text)) : reject(new Error(text))));
    });
    request.on("error", reject).setHeader("content-type", "application/json").end(JSON.stringify(value));
  });
}

export const opening = () => [{ role: "user", content: "Look things up, then answer." }];

export async function ask(turns, messages) {
  const completion = await postToStub("/v1/chat/completions", { model: `stub-${turns}`, messages });
  return completion.choices[0].message;
}

export async function lookUp(answer) {
  const [call] = answer.tool_calls;
  const output = await postToStub("/tool", JSON.parse(call.function.arguments));
  return { role: "tool", tool_call_id: call.id, content: output.result };
}

// `step(name, action)` is the peer's way to run an action and record its result.
export async function runAgent(step, turns) {
  const history = opening();
  let answer = await step("ask", () => ask(turns, history));
  while (answer.tool_calls) {
    history.push(answer, await step("lookup", () => lookUp(answer)));
    answer = await step("ask", () => ask(turns, history));
  }
  return answer.content;
}

export async function runChain(step, hops) {
  let done = 0;
  for (let hop = 1; hop <= hops; hop++) done = await step("hop", async () => hop);
  return `${done} hops`;
}

// `receive()` is the peer's way to wait for a signal.
export async function runWaiter(step, receive) {
  const payload = await receive();
  await step("ship", () => postToStub("/tool", { payload }));
  return payload;
}

// The paths are those of Restate's ingress. POST /NAME/ID/run answers with the result of `workflows[NAME](ID, body)`.
// `waiter` has a function for each request about a run that waits for a signal.
export function serve(workflows, waiter) {
  const answer = async (request) => {
    const [, name, id, action, waitersId] = request.url.split("/");
    if (name === "restate") return waiter.attach(waitersId);
    const body = await json(request);
    if (name !== "waiter") return workflows[name](id, body);
    return action === "signal" ? waiter.signal(id, body) : waiter.start(id);
  };
  const server = http.createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    response.end(JSON.stringify(await answer(request)));
  });
  server.listen(process.env.PORT, "127.0.0.1");
}
