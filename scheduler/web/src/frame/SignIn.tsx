import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { send } from "../api/client";
import { useAction } from "../api/live";
import { signIn } from "../api/session";
import { Check, Field } from "../parts/Controls";
import { Notice, Refused } from "../parts/Notice";

export function SignIn({ ended }: { ended?: string }): JSX.Element {
  const [typed, setTyped] = useState("");
  const [stays, setStays] = useState(true);
  const action = useAction();
  useEffect(() => {
    document.title = "Sign in · Perdure";
    document.querySelector("input")?.focus();
  }, []);
  const submit = (event: Event): void => {
    event.preventDefault();
    action.start(async () => {
      const token = typed.trim();
      if (!/^[!-~]+$/.test(token))
        throw new Error("That is not a token. One starts with `perdure_` and has no spaces.");
      await send(["caller"], {}, {}, token);
      signIn(token, stays);
    });
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="icon.svg" alt="" width={44} height={44} />
        <h1>Sign in to Perdure</h1>
        {ended && !action.error && <Notice tone="pending">{ended}</Notice>}
        <Field label="Token" type="password" code required value={typed} set={setTyped} />
        <Check on={stays} set={setStays}>
          Stay signed in on this device
        </Check>
        <Refused error={action.error} />
        <button class="primary" disabled={action.busy}>
          Sign in
        </button>
        <p class="faint">
          Whoever runs the daemon makes a token with <code>perdure token create NAME --role ROLE</code>. The roles are
          viewer, trigger, approver and admin.
        </p>
      </form>
    </main>
  );
}
