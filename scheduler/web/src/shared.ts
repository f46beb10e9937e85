import { useLayoutEffect, useState } from "preact/hooks";

/** A value outside the component tree, which components can follow. */
export class Shared<T> {
  private readonly listeners = new Set<(value: T) => void>();

  constructor(private current: T) {}

  get value(): T {
    return this.current;
  }

  set(value: T): void {
    this.current = value;
    for (const listener of [...this.listeners]) listener(value);
  }

  /** Returns the function that stops listening. */
  listen(listener: (value: T) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useShared<T>(shared: Shared<T>): T {
  const [, show] = useState(shared.value);
  useLayoutEffect(() => {
    show(shared.value);
    return shared.listen(show);
  }, [shared]);
  return shared.value;
}
