// Each checkpoint is synced before the next step starts, which is the default of neither LangGraph nor its SQLite.
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { ask, lookUp, opening, serve } from "./work.mjs";

const checkpointer = SqliteSaver.fromConnString("checkpoints.db");
checkpointer.setup();
checkpointer.db.pragma("synchronous = FULL");

const conversation = Annotation.Root({
  turns: Annotation(),
  history: Annotation({ default: () => [], reducer: (earlier, added) => [...earlier, ...added] }),
});
const agent = new StateGraph(conversation)
  .addNode("ask", async (state) => ({ history: [await ask(state.turns, state.history)] }))
  .addNode("lookup", async (state) => ({ history: [await lookUp(state.history.at(-1))] }))
  .addEdge(START, "ask")
  .addEdge("lookup", "ask")
  .addConditionalEdges("ask", (state) => (state.history.at(-1).tool_calls ? "lookup" : END))
  .compile({ checkpointer });

const chains = new Map();

function chainOf(hops) {
  if (!chains.has(hops)) {
    const nodes = Array.from({ length: hops }, (_, hop) => [`hop${hop}`, () => ({ done: hop + 1 })]);
    const graph = new StateGraph(Annotation.Root({ done: Annotation() })).addSequence(nodes).addEdge(START, "hop0");
    chains.set(hops, graph.compile({ checkpointer }));
  }
  return chains.get(hops);
}

const settings = (id) => ({ configurable: { thread_id: id }, durability: "sync", recursionLimit: 10_000 });

serve({
  agent: async (id, turns) => (await agent.invoke({ turns, history: opening() }, settings(id))).history.at(-1).content,
  chain: async (id, hops) => `${(await chainOf(hops).invoke({ done: 0 }, settings(id))).done} hops`,
});
