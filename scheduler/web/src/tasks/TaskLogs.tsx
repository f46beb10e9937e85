import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { get } from "../api/client";
import { ofTask } from "../api/events";
import { useLive } from "../api/live";
import type { Logs } from "../api/types";
import { clock, count, moment, visible } from "../format";
import { JumpToEnd, Search, useSearch } from "../parts/Controls";
import { Empty, Loaded } from "../parts/Notice";
import { Windowed } from "../parts/Windowed";
import type { TaskProps } from "./TaskView";

const LONG = 30;
const LONGEST_ROW = 4_000;
// eslint-disable-next-line no-control-regex -- They begin with the escape character.
const TERMINAL_COLOURS = /\u001b\[[\d;]*m/g;

interface Line {
  time: string;
  text: string;
  /** The step whose process printed it. Absent for what the engine says. */
  step?: number;
}

class LogLines {
  readonly lines: Line[] = [];
  sequence = 0;
  private unended?: Line;

  add({ type, time, message, step, sequence }: Logs["entries"][number]): void {
    this.sequence = sequence;
    if (type !== "output") {
      this.lines.push({ time, text: message });
      this.unended = undefined;
      return;
    }
    for (const piece of message.split(/(?<=\n)/)) {
      for (let at = 0; at < piece.length; at += LONGEST_ROW) {
        const goesOn = this.unended && this.unended.step === step && this.unended.text.length < LONGEST_ROW;
        const line = goesOn && this.unended ? this.unended : { time, text: "", step };
        if (!goesOn) this.lines.push(line);
        line.text += piece.slice(at, at + LONGEST_ROW);
        this.unended = line.text.endsWith("\n") ? undefined : line;
      }
    }
  }
}

function LogRow({ line }: { line: Line }): JSX.Element {
  return (
    <div class={line.step === undefined ? "log-line engine" : "log-line"} role="listitem">
      <time dateTime={line.time} title={moment(line.time)}>
        {clock(line.time)}
      </time>
      <span>{visible(line.text.replace(TERMINAL_COLOURS, "").replace(/\r?\n$/, ""))}</span>
    </div>
  );
}

export function TaskLogs({ run, task }: TaskProps): JSX.Element {
  const log = useRef(new LogLines()).current;
  const search = useSearch();
  const readMore = async (): Promise<Line[]> => {
    const { entries } = await get<Logs>(["runs", run.run_id, "tasks", task.id, "logs"], { after: log.sequence });
    for (const entry of entries) log.add(entry);
    return log.lines;
  };
  return (
    <Loaded from={useLive([run.run_id, task.id], readMore, ofTask(run.run_id, task.id))}>
      {(lines) => {
        const shown = search ? lines.filter(({ text }) => text.toLowerCase().includes(search)) : lines;
        return (
          <>
            <div class="toolbar">
              <span class="faint">{count(shown.length, "line")}</span>
              <Search label="Find in the log" />
              {shown.length > LONG && <JumpToEnd />}
            </div>
            <section class="card log">
              {shown.length === 0 ? (
                <Empty icon="tool" title={search ? "No line matches" : "Nothing logged yet"} />
              ) : (
                <Windowed
                  label="Log"
                  items={shown}
                  rowHeight={22}
                  row={(line, index) => <LogRow key={index} line={line} />}
                />
              )}
            </section>
          </>
        );
      }}
    </Loaded>
  );
}
