import { type Interrupt, UNDO_TASK } from "../api/types";
import { oneLine, visible } from "../format";

/** What an interrupt asks, in a line. */
export function question({ kind, agent, task, tool, server, guardrail }: Interrupt): string {
  const call = visible(`${server ? `${server}/` : ""}${tool ?? task}`);
  const asker = visible(agent ?? task);
  if (task === UNDO_TASK && kind === "question") return `The undo has a question about ${call}`;
  if (task === UNDO_TASK) return kind === "outcome_unknown" ? `Did the undo of ${call} run?` : `May ${call} be undone?`;
  if (kind === "question") return agent === null ? `Task ${asker} has a question` : `${asker} has a question`;
  if (kind === "outcome_unknown") return `Did ${call} run?`;
  if (guardrail) return `Guardrail ${visible(guardrail.name)} holds the ${guardrail.stage} of ${asker}`;
  return agent === null ? `Task ${asker} wants to run` : `${asker} wants to call ${call}`;
}

/** The start of its question, or of its call's arguments. */
export const excerptOf = (request: Interrupt, most: number): string =>
  oneLine(request.question ?? request.arguments, most);

/** The API gives an approval's condition as the file has it. */
export const reasonOf = ({ kind, task, reason }: Interrupt): string =>
  kind === "question"
    ? reason
    : task === UNDO_TASK && reason === "always"
      ? "Every undo of this tool needs approval."
      : reason === "always"
        ? "Every call of this tool needs approval."
        : reason.replace(/^always, and /, "Every call of this tool needs approval, and ");
