// What the page says beside its data, or in place of it.

import type { ComponentChildren, JSX } from "preact";
import type { ApiError } from "../api/client";
import type { Live } from "../api/live";
import { sentence } from "../format";
import { Icon, type IconName } from "./Icon";
import { Message } from "./Value";

const ICONS = { failed: "warning", waiting: "approval", success: "success", pending: "info" } as const;

interface NoticeProps {
  tone: keyof typeof ICONS;
  title?: ComponentChildren;
  icon?: IconName;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Notice({ tone, title, icon, actions, children }: NoticeProps): JSX.Element {
  return (
    <div class="notice" data-state={tone}>
      <Icon name={icon ?? ICONS[tone]} />
      <div class="notice-text">
        {title && <strong>{title}</strong>}
        {children && <div>{children}</div>}
      </div>
      {actions && <div class="actions">{actions}</div>}
    </div>
  );
}

export function Refused({ error }: { error?: ApiError }): JSX.Element | null {
  if (!error) return null;
  return (
    <div role="alert">
      <Notice tone="failed">
        <Message text={sentence(error.message)} />
      </Notice>
    </div>
  );
}

export function Empty(props: { icon: IconName; title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <Icon name={props.icon} />
      <h2>{props.title}</h2>
      {props.children && <p>{props.children}</p>}
    </div>
  );
}

const TITLES: Partial<Record<number, string>> = { 0: "No connection", 404: "Not found", 410: "Purged" };

export function Loaded<T>({
  from,
  children,
}: {
  from: Live<T>;
  children: (data: T) => ComponentChildren;
}): JSX.Element {
  if (from.data !== undefined) return <>{children(from.data)}</>;
  if (!from.error)
    return (
      <p class="loading" role="status">
        Loading…
      </p>
    );
  return (
    <div role="alert">
      <Empty icon="warning" title={TITLES[from.error.status] ?? "This cannot be shown"}>
        <Message text={sentence(from.error.message)} />
      </Empty>
    </div>
  );
}
