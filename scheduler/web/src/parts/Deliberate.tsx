// Controls that only a press which was meant for them can work. The second half of a double tap, a key that is held
// down, or a finger that was already on its way would otherwise land on whatever has just taken that place.

import type { ComponentChildren, JSX, RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

// Longer than a double click may take by default, and than it takes to react to a change.
const SETTLING_MS = 600;

// The latest press of a key, a mouse button or a finger, anywhere on the page.
const press = { began: -Infinity, ended: -Infinity };

function noteDown(event: PointerEvent | KeyboardEvent): void {
  if (!("repeat" in event && event.repeat)) press.began = event.timeStamp;
  press.ended = Infinity;
}

function noteUp(event: Event): void {
  press.ended = Math.min(press.ended, event.timeStamp);
}

for (const type of ["pointerdown", "keydown"] as const) addEventListener(type, noteDown, true);
for (const type of ["pointerup", "pointercancel", "keyup"]) addEventListener(type, noteUp, true);
addEventListener("blur", noteUp);

/** A screen reader clicks without pressing anything. */
const beginningOf = (click: Event): number =>
  click.timeStamp - press.ended < SETTLING_MS ? press.began : click.timeStamp;

/** Where it is in the document, however that is scrolled. */
function placeOf(element: Element | null): string {
  return element instanceof HTMLElement
    ? `${element.offsetLeft},${element.offsetTop} ${placeOf(element.offsetParent)}`
    : "";
}

/** The moment for which a control has to be in view, unchanged and in one place, before a press may begin. */
class Settling {
  private settledAt = Infinity;
  private place = "";
  private frame = 0;
  private timer = 0;

  constructor(
    private readonly control: RefObject<HTMLElement>,
    private readonly tell: (isSettled: boolean) => void,
  ) {}

  readonly restart = (): void => {
    this.cancel();
    this.settledAt = Infinity;
    this.place = this.placeNow();
    this.tell(false);
    const settle = (): void => {
      this.settledAt = performance.now();
      this.tell(true);
    };
    // It counts from a frame that is drawn, and a hidden tab draws none.
    this.frame = requestAnimationFrame(() => (this.timer = setTimeout(settle, SETTLING_MS)));
  };

  wasOverAt(time: number): boolean {
    return time >= this.settledAt && this.place === this.placeNow();
  }

  /** Restarts it when the control moves, or its tab comes back. Returns the function that ends it all. */
  watch(): () => void {
    // What pushes a control aside changes the size of something around it.
    const observer = new ResizeObserver(() => {
      if (this.place !== this.placeNow()) this.restart();
    });
    for (let around = this.control.current?.parentElement; around; around = around.parentElement) {
      observer.observe(around);
    }
    document.addEventListener("visibilitychange", this.restart);
    return () => {
      document.removeEventListener("visibilitychange", this.restart);
      observer.disconnect();
      this.cancel();
    };
  }

  private placeNow(): string {
    // A dialog grows with each step of a busy run, which must still be possible to cancel.
    return this.control.current?.closest("dialog") ? "" : placeOf(this.control.current);
  }

  private cancel(): void {
    cancelAnimationFrame(this.frame);
    clearTimeout(this.timer);
  }
}

interface Guard<Control> {
  ref: RefObject<Control>;
  "aria-disabled": boolean;
  onClick: (click: Event) => void;
}

function useGuard<Control extends HTMLElement>(subject: unknown, onPress?: () => void): Guard<Control> {
  const ref = useRef<Control>(null);
  const [isSettled, setSettled] = useState(false);
  const [settling] = useState(() => new Settling(ref, setSettled));
  const shown = JSON.stringify(subject);
  useLayoutEffect(() => settling.restart(), [settling, shown]);
  useLayoutEffect(() => settling.watch(), [settling]);
  const onClick = (click: Event): void => {
    const isMeant = settling.wasOverAt(beginningOf(click));
    settling.restart(); // So no tap of a quick series gets through, however long it goes on.
    if (isMeant) onPress?.();
    else click.preventDefault();
  };
  return { ref, "aria-disabled": !isSettled, onClick };
}

interface DeliberateButtonProps {
  /** What a press would agree to, as JSON. When it changes, the button waits again. */
  subject: unknown;
  /** Without it the button submits its form, as does Enter in one of the form's fields. */
  onPress?: () => void;
  disabled?: boolean;
  class?: string;
  "aria-label"?: string;
  children: ComponentChildren;
}

export function DeliberateButton({ subject, onPress, ...attributes }: DeliberateButtonProps): JSX.Element {
  return <button {...attributes} {...useGuard<HTMLButtonElement>([subject, attributes.disabled], onPress)} />;
}

/** For a link that takes the place of such a button, where a stray press would lead away from what has to be read. */
export function DeliberateLink(attributes: { href: string; children: ComponentChildren }): JSX.Element {
  return <a class="button" {...attributes} {...useGuard<HTMLAnchorElement>(null)} />;
}
