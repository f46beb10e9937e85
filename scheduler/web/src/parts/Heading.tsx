// The top of a view: where it is, its facts and its tabs.

import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { Usage } from "../api/types";
import { cost, count, number, tokens, visible } from "../format";
import { link, useRoute } from "../routes";

interface HeadingProps {
  title: string;
  /** The names and links of the views above. */
  trail?: [string, string][];
  beside?: ComponentChildren;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ title, trail, beside, actions, children }: HeadingProps): JSX.Element {
  useEffect(() => {
    document.title = `${visible(title)} · Perdure`;
  }, [title]);
  return (
    <header class="heading">
      {trail && (
        <nav class="trail" aria-label="Breadcrumb">
          {trail.map(([name, href]) => (
            <a key={href} href={href}>
              {name}
            </a>
          ))}
        </nav>
      )}
      <div class="heading-line">
        <h1>{visible(title)}</h1>
        {beside}
        {actions && <div class="actions">{actions}</div>}
      </div>
      {children && <p class="faint">{children}</p>}
    </header>
  );
}

export function Fact({ name, children }: { name: string; children: ComponentChildren }): JSX.Element {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

export function UsageFacts({ used, saved }: { used: Usage | null; saved: Usage | null }): JSX.Element | null {
  if (!used?.model_calls) return null;
  const savedTokens = saved ? saved.input_tokens + saved.output_tokens : 0;
  return (
    <>
      <Fact name="Model calls">{number(used.model_calls)}</Fact>
      <Fact name="Tokens">{tokens(used)}</Fact>
      {used.cost !== null && <Fact name="Cost">{cost(used.cost)}</Fact>}
      {saved && saved.model_calls > 0 && (
        <Fact name="Saved by replay">
          {count(saved.model_calls, "call")}, {count(savedTokens, "token")}
        </Fact>
      )}
    </>
  );
}

/** Each tab is `?view=KEY`, and the first is the default. */
export function Tabs({ tabs }: { tabs: Record<string, () => ComponentChildren> }): JSX.Element {
  const { path, query } = useRoute();
  const keys = Object.keys(tabs);
  const chosen = keys.find((key) => key === query.view) ?? keys[0] ?? "";
  return (
    <>
      <nav class="tabs" aria-label="Views">
        {keys.map((key) => (
          <a key={key} href={link(path, { view: key })} aria-current={key === chosen && "page"}>
            {key}
          </a>
        ))}
      </nav>
      <div key={chosen}>{tabs[chosen]?.()}</div>
    </>
  );
}
