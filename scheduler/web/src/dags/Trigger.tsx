import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { BRIEF, post } from "../api/client";
import { useAction } from "../api/live";
import { useMay } from "../api/session";
import type { Dag, Run } from "../api/types";
import { Field } from "../parts/Controls";
import { Dialog, closeDialog } from "../parts/Dialog";
import { type Edits, useObjectEditor } from "../parts/ObjectEditor";
import { runLink, useRoute } from "../routes";

// The page chooses the id, so that trying again after a lost reply cannot start a second run.
function newRunId(dag: string): string {
  const time = new Date().toISOString().replace(/[-:]|\..*/g, "");
  const noise = Array.from(crypto.getRandomValues(new Uint8Array(3)), (byte) => byte.toString(16).padStart(2, "0"));
  return `${dag.slice(0, 100)}-${time}-${noise.join("")}`;
}

function TriggerDialog({ id, defaults }: { id: string; defaults: Dag["params"] }): JSX.Element {
  const [edits, setEdits] = useState<Edits>({});
  const params = useObjectEditor(defaults, edits, setEdits, true);
  const [runId, setRunId] = useState(() => newRunId(id));
  const [date, setDate] = useState("");
  const action = useAction();
  const start = async (): Promise<void> => {
    const request = { dag: id, run_id: runId.trim(), params: params.read(), date: date || null };
    const run = await post<Run>(["runs"], { ...request, omit: BRIEF });
    closeDialog();
    location.hash = runLink(run.run_id);
  };
  return (
    <Dialog title={`Trigger ${id}`} action={action} confirm="Start the run" subject={defaults} work={start}>
      {Object.keys(defaults).length > 0 && (
        <fieldset>
          <legend>Params</legend>
          {params.fields}
        </fieldset>
      )}
      <Field label="Run id" hint="an id starts only one run" type="text" code required value={runId} set={setRunId} />
      <Field label="Run date" hint="today, if left empty" type="date" value={date} set={setDate} />
    </Dialog>
  );
}

/** The dialog of `?do=trigger&of=DAG`. */
export function Trigger({ among }: { among: Dag[] }): JSX.Element | null {
  const { query } = useRoute();
  const may = useMay("trigger");
  const dag = among.find(({ id, runnable }) => runnable && id === query.of);
  return may && query.do === "trigger" && dag?.id ? (
    <TriggerDialog key={dag.id} id={dag.id} defaults={dag.params} />
  ) : null;
}
