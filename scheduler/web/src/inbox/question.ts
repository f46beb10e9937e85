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

/** The API gives an approval's condition as the file has it. */
export const reasonOf = ({ reason }: Interrupt): string =>
  reason === "always"
    ? "Every call of this tool needs approval."
    : reason.replace(/^always, and /, "Every call of this tool needs approval, and ");
