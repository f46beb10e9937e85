// A list of any length and any row heights, of which only the blocks near the screen are in the document.

import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

const BLOCK_ROWS = 25;

function Block(props: { estimate: number; shownFirst: boolean; rows: () => ComponentChildren }): JSX.Element {
  const element = useRef<HTMLDivElement>(null);
  const [place, setPlace] = useState<{ near: boolean; height?: number }>({ near: props.shownFirst });
  useEffect(() => {
    const block = element.current;
    if (!block) return;
    const observer = new IntersectionObserver(
      (entries) => {
        // A busy browser reports several changes at once, oldest first.
        const near = entries.at(-1)?.isIntersecting === true || block.contains(document.activeElement);
        setPlace((old) => (old.near === near ? old : { near, height: block.offsetHeight }));
      },
      { rootMargin: "900px 0px" },
    );
    observer.observe(block);
    return () => observer.disconnect();
  }, []);
  return (
    <div ref={element} role="none" style={{ height: place.near ? "" : `${place.height ?? props.estimate}px` }}>
      {place.near && props.rows()}
    </div>
  );
}

interface WindowedProps<T> {
  label: string;
  items: T[];
  /** A guess, in pixels. */
  rowHeight: number;
  /** Gives a keyed element with the role listitem. */
  row: (item: T, index: number) => JSX.Element;
  /** The index of a row that must be there from the start. */
  wanted?: number;
}

export function Windowed<T>({ label, items, rowHeight, row, wanted = 0 }: WindowedProps<T>): JSX.Element {
  const blocks = [];
  for (let first = 0; first < items.length; first += BLOCK_ROWS) {
    const end = Math.min(first + BLOCK_ROWS, items.length);
    const isWanted = first <= wanted && wanted < end;
    blocks.push(
      <Block
        key={isWanted ? `wanted ${first}` : first}
        estimate={(end - first) * rowHeight}
        shownFirst={first === 0 || isWanted}
        rows={() => items.slice(first, end).map((item, index) => row(item, first + index))}
      />,
    );
  }
  return (
    <div role="list" aria-label={label}>
      {blocks}
    </div>
  );
}
