// The form that answers or declines a question. The daemon checks the answer against the whole schema.

import type { JSX } from "preact";
import { isObject } from "../api/json";
import { useAction } from "../api/live";
import type { Interrupt } from "../api/types";
import { oneLine, visible } from "../format";
import { Field } from "../parts/Controls";
import { DeliberateButton } from "../parts/Deliberate";
import { Refused } from "../parts/Notice";
import { parsed } from "../parts/ObjectEditor";
import { Value } from "../parts/Value";
import { sendAnswer, useDraft } from "./answering";

/** Each one's JSON and label, if the schema lists the answers. */
function choicesIn(schema: Record<string, unknown>): [string, string][] | undefined {
  if (Array.isArray(schema.enum)) {
    const areWords = schema.enum.every((each) => typeof each === "string" && each.trim() === each && each !== "");
    return schema.enum.map((each) => [JSON.stringify(each), visible(areWords ? String(each) : JSON.stringify(each))]);
  }
  if (schema.type !== "boolean") return undefined;
  return [
    ["true", "Yes"],
    ["false", "No"],
  ];
}

export function QuestionForm({ request }: { request: Interrupt }): JSX.Element {
  const [{ value = "", note = "" }, change] = useDraft(request);
  const action = useAction();
  const schema = isObject(request.schema) ? request.schema : {};
  const choices = choicesIn(schema);
  const isText = !choices && schema.type === "string";
  const isNumber = schema.type === "number" || schema.type === "integer";
  const read = (): unknown => {
    if (isText) return value;
    if (isNumber && !/^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(value.trim())) {
      throw new Error(`“${oneLine(value, 40)}” is not a number. Write it like 1200 or 0.5.`);
    }
    return parsed(value, "The answer");
  };
  const answer = async (): Promise<void> => sendAnswer(request, "answered", { note: note || null, value: read() });
  const decline = (): Promise<void> => sendAnswer(request, "rejected", { note: note || null });
  const saysMore = Object.keys(schema).some((key) => key !== "type" && key !== "enum");
  return (
    <div class="decision">
      {choices ? (
        <fieldset>
          <legend>Answer</legend>
          {choices.map(([json, label]) => (
            <label key={json} class="check choice">
              <input type="radio" name="answer" checked={value === json} onChange={() => change({ value: json })} />
              <span>{label}</span>
            </label>
          ))}
        </fieldset>
      ) : (
        <Field
          label="Answer"
          hint={isText ? undefined : isNumber ? (schema.type === "integer" ? "a whole number" : "a number") : "JSON"}
          type={isNumber ? "text" : undefined}
          code={!isText}
          value={value}
          set={(text) => change({ value: text })}
        />
      )}
      {(saysMore || !(choices ?? (isText || isNumber))) && (
        <div class="part">
          <span>It must fit</span>
          <Value of={request.schema} />
        </div>
      )}
      <Field
        label="Note"
        hint="optional; if you decline, whoever asked is told it"
        value={note}
        set={(text) => change({ note: text })}
      />
      <Refused error={action.error} />
      <div class="actions">
        <DeliberateButton
          class="primary"
          subject={[request, choices && value]}
          disabled={value === "" || action.busy}
          onPress={() => action.start(answer)}
        >
          Answer
        </DeliberateButton>
        <DeliberateButton
          class="refusing"
          subject={request}
          disabled={action.busy}
          onPress={() => action.start(decline)}
        >
          Decline
        </DeliberateButton>
      </div>
    </div>
  );
}
