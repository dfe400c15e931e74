// The sign-ins. The page is told about their tokens, and is never given one.

/** @import { Slot } from "./daemon.js" */

import * as daemon from "./daemon.js";
import { badge, code, confirm, empty, entries, fill, make, toast } from "./dom.js";

/** @type {Record<string, [string, string]>} */
const STATES = { signed_in: ["signed in", "good"], awaiting_consent: ["signing in", "warn"], static: ["static credential", "good"] };

const content = make("div");
let shown = "";

export const signIns = {
  element: make("section", "view", make("h2", {}, "Sign-ins"), content),
  async refresh() {
    const { slots } = await daemon.status();
    if (shown === (shown = JSON.stringify(slots))) return;
    const none = empty("No sign-ins yet", "A server or API that you add with ", code("gatepost add LABEL URL"), " has its sign-in here.");
    fill(content, entries(slots.map(entry), none));
  },
};

/** @param {Slot} slot */
function entry({ label, root, state, token, warning, export: isExported }) {
  const facts = [
    root,
    token?.scopes.length && `scopes ${token.scopes.join(" ")}`,
    token && (token.refreshable ? "renews itself" : "not refreshable"),
    isExported ? "agents may have its token" : "its token stays in the daemon",
  ];
  return make(
    "li",
    {},
    make("h3", {}, label, badge(...(STATES[state] ?? ["signed out", "faint"]))),
    make("p", "faint", facts.filter(Boolean).join(" · ")),
    warning && make("p", "warn", warning),
    state === "signed_out" && make("p", {}, "Sign in with ", code(`gatepost login ${label}`)),
    state === "awaiting_consent" && make("p", {}, "It waits for you in the inbox."),
    state === "signed_in" && make("button", { onclick: () => signOut(label) }, "Sign out"),
  );
}

/** @param {string} label */
async function signOut(label) {
  const consequence = make("p", {}, "Its tokens are revoked, and every agent loses access until you sign in again.");
  if (!(await confirm(`Sign out of ${label}?`, "Sign out", consequence))) return;
  try {
    /** @type {{ warning: string | null }} */
    const { warning } = await (await daemon.remove("slots", label)).json();
    toast(warning ?? `Signed out of ${label}`, warning ? "bad" : "good");
  } catch (error) {
    toast(/** @type {Error} */ (error).message, "bad");
  }
}
