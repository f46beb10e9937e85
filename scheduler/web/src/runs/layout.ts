// Where a run's tasks and the edges between them go.

// dagre stays at version 1: from 2 on it crosses the edges of graphs as small as four tasks.
import { graphlib, layout } from "@dagrejs/dagre";
import type { Task } from "../api/types";

export const NODE_WIDTH = 208;
const NODE_HEIGHT = 62;
const GROUP_HEIGHT = 92;
// dagre's work grows faster than the graph, and holds the page up meanwhile.
const MOST_NODES = 300;
const MOST_EDGES = 900;

interface Point {
  x: number;
  y: number;
}

export interface Box {
  left: number;
  top: number;
  width: number;
  height: number;
}

export interface Layout {
  width: number;
  height: number;
  boxes: Map<string, Box>;
  edges: { from: string; to: string; path: string }[];
}

/** All that a layout depends on: each task's id, whether it has instances, and what it depends on. */
export type Outline = [string, boolean, string[]][];

export const outlineOf = (tasks: Task[]): Outline =>
  tasks.map((task) => [task.id, task.instance_counts !== undefined, task.depends_on ?? []]);

function curveThrough(points: Point[], downward: boolean): string {
  return points
    .map(({ x, y }, index) => {
      const from = points[index - 1];
      if (!from) return `M${x},${y}`;
      const [midX, midY] = [(from.x + x) / 2, (from.y + y) / 2];
      return downward ? `C${from.x},${midY} ${x},${midY} ${x},${y}` : `C${midX},${from.y} ${midX},${y} ${x},${y}`;
    })
    .join("");
}

function portOf(box: Box, isExit: boolean, downward: boolean): Point {
  const along = isExit ? 1 : 0;
  return { x: box.left + box.width * (downward ? 0.5 : along), y: box.top + box.height * (downward ? along : 0.5) };
}

/** Null if the graph is too large to draw. */
export function layOut(outline: Outline, downward: boolean): Layout | null {
  // Nodes go by number, since a task may be named "constructor".
  const numbers = new Map(outline.map(([id], index) => [id, `n${index}`]));
  const links = outline.flatMap(([to, , above]) =>
    above.filter((from) => numbers.has(from)).map((from) => ({ from, to })),
  );
  if (outline.length > MOST_NODES || links.length > MOST_EDGES) return null;
  const node = (id: string): string => numbers.get(id) ?? "";

  const graph = new graphlib.Graph();
  graph.setGraph({
    rankdir: downward ? "TB" : "LR",
    nodesep: 24,
    ranksep: downward ? 40 : 56,
    marginx: 24,
    marginy: 24,
  });
  for (const [id, isGroup] of outline)
    graph.setNode(node(id), { width: NODE_WIDTH, height: isGroup ? GROUP_HEIGHT : NODE_HEIGHT });
  for (const { from, to } of links) graph.setEdge(node(from), node(to), {});
  layout(graph);

  const boxOf = (id: string): Box => {
    const { x, y, width, height } = graph.node(node(id));
    return { left: x - width / 2, top: y - height / 2, width, height };
  };
  const edges = links.map(({ from, to }) => {
    // Only an edge that passes other tasks needs dagre's bends.
    const bends = graph.edge(node(from), node(to)).points.slice(1, -1);
    const points = [
      portOf(boxOf(from), true, downward),
      ...(bends.length > 1 ? bends : []),
      portOf(boxOf(to), false, downward),
    ];
    return { from, to, path: curveThrough(points, downward) };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, edges, boxes: new Map(outline.map(([id]) => [id, boxOf(id)])) };
}
