// The token goes in a header and never in a cookie, so no other site can make the browser send it.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { Shared } from "../shared";
import { keep, recall } from "../storage";
import type { Caller, Role } from "./types";

export interface Session {
  token: string | null;
  /** Why it ended, if the user did not end it. */
  ended?: string;
}

const storedToken = (): string | null => recall("sessionStorage", "token") ?? recall("localStorage", "token");

export const session = new Shared<Session>({ token: storedToken() });

// Another tab signed in or out.
addEventListener("storage", () => {
  if (storedToken() !== session.value.token) session.set({ token: storedToken() });
});

export function signIn(token: string, stays: boolean): void {
  keep(stays ? "localStorage" : "sessionStorage", "token", token);
  session.set({ token });
}

export function signOut(ended?: string): void {
  keep("sessionStorage", "token", null);
  keep("localStorage", "token", null);
  session.set({ token: null, ended });
}

export const CallerContext = createContext<Caller>({ name: "", role: "viewer", roles: ["viewer"] });

/** Whether to offer what needs this role. The server decides in any case. */
export function useMay(needed: Role): boolean {
  const { roles } = useContext(CallerContext);
  return roles.includes(needed) || roles.includes("admin");
}
