// Edits a JSON object: with a field for each member, which suits a phone, or as JSON.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { isObject, parseJson } from "../api/json";
import { asText, visible } from "../format";
import { Field } from "./Controls";

type Members = Record<string, unknown>;

export function parsed(text: string, what: string): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new Error(`${what} must be JSON, with texts in double quotes: ${error.message}`, { cause: error });
  }
}

/** What has been typed: the texts of the fields that were touched, or else the whole as JSON. */
export interface Edits {
  fields?: [string, string][];
  json?: string;
}

export interface ObjectEditor {
  fields: JSX.Element;
  /** Throws if what is typed is not valid. Members that were not touched are exactly as they were. */
  read: () => Members;
}

/** With `nullIsBlank`, a null member is a text that has yet to be given. */
export function useObjectEditor(
  initial: Members,
  edits: Edits,
  setEdits: (edits: Edits) => void,
  nullIsBlank = false,
): ObjectEditor {
  const typed = new Map(edits.fields);
  const { json } = edits;
  const setJson = (text: string): void => setEdits({ json: text });
  const [fault, setFault] = useState("");
  const isBlank = (value: unknown): boolean => nullIsBlank && value === null;
  const isText = (value: unknown): boolean => typeof value === "string" || isBlank(value);

  const read = (): Members => {
    if (json !== undefined) {
      const whole = parsed(json, "The text");
      if (!isObject(whole)) throw new Error("The JSON must be an object, in braces.");
      return whole;
    }
    return Object.fromEntries(
      Object.entries(initial).map(([name, value]) => {
        const text = typed.get(name);
        return [name, text === undefined ? value : isText(value) ? text : parsed(text, `The value of “${name}”`)];
      }),
    );
  };
  const switchToJson = (): void => {
    try {
      setJson(asText(read(), 2));
    } catch (error) {
      setFault((error as Error).message);
    }
  };

  if (json !== undefined) return { read, fields: <Field label="JSON" code value={json} set={setJson} /> };
  const fields = (
    <>
      {Object.entries(initial).map(([name, value]) => (
        <Field
          key={name}
          label={visible(name)}
          hint={isBlank(value) ? "required" : isText(value) ? undefined : "JSON"}
          required={isBlank(value)}
          code
          value={typed.get(name) ?? (isBlank(value) ? "" : asText(value, 2))}
          set={(text) => setEdits({ fields: [...new Map(typed).set(name, text)] })}
        />
      ))}
      <button type="button" class="more" onClick={switchToJson}>
        Edit as JSON
      </button>
      {fault && <p role="alert">{fault}</p>}
    </>
  );
  return { read, fields };
}
