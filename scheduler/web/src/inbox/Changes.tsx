// What an approver changed in a call's arguments. It leaves out all that stayed, behind which a change could hide.

import type { JSX } from "preact";
import { isObject } from "../api/json";
import { visible } from "../format";
import { Exact } from "../parts/Value";

interface Change {
  path: string;
  /** Undefined where there is no such member. */
  asked: unknown;
  approved: unknown;
}

function changesIn(path: string, asked: unknown, approved: unknown): Change[] {
  if (isObject(asked) && isObject(approved)) {
    const [before, after] = [new Map(Object.entries(asked)), new Map(Object.entries(approved))];
    return [...new Set([...before.keys(), ...after.keys()])].flatMap((name) =>
      changesIn(path === "" ? name : `${path}.${name}`, before.get(name), after.get(name)),
    );
  }
  if (Array.isArray(asked) && Array.isArray(approved) && asked.length === approved.length) {
    return asked.flatMap((item, index) => changesIn(`${path}[${index}]`, item, approved[index]));
  }
  return JSON.stringify(asked) === JSON.stringify(approved) ? [] : [{ path, asked, approved }];
}

const cell = (value: unknown): JSX.Element => (
  <td>{value === undefined ? <i class="faint">left out</i> : <Exact of={value} />}</td>
);

export function Changes({ asked, approved }: { asked: unknown; approved: unknown }): JSX.Element {
  return (
    <table class="changes" aria-label="Edits">
      <thead>
        <tr>
          <th scope="col">Edited</th>
          <th scope="col">Asked for</th>
          <th scope="col">Approved</th>
        </tr>
      </thead>
      <tbody>
        {changesIn("", asked, approved).map((change, index) => (
          <tr key={index}>
            <th scope="row">{visible(change.path)}</th>
            {cell(change.asked)}
            {cell(change.approved)}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
