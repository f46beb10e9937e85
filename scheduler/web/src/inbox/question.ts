import type { Interrupt } from "../api/types";
import { visible } from "../format";

/** What an interrupt asks, in a line. */
export function question({ kind, agent, task, tool, server, guardrail }: Interrupt): string {
  const call = visible(`${server ? `${server}/` : ""}${tool ?? task}`);
  const asker = visible(agent ?? task);
  if (kind === "outcome_unknown") return `Did ${call} run?`;
  if (guardrail) return `Guardrail ${visible(guardrail.name)} holds the ${guardrail.stage} of ${asker}`;
  return agent === null ? `Task ${asker} wants to run` : `${asker} wants to call ${call}`;
}
