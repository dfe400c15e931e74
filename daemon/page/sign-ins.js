// The sign-ins. The page is told about their tokens, and is never given one.

/** @import { Consent, SlotStatus } from "./api.js" */

import { openSignIn } from "./call.js";
import * as daemon from "./daemon.js";
import { action, actions, badge, code, confirm, countdown, empty, entries, make, redraw, report, tell, toast } from "./dom.js";
import { consentOf } from "./inbox.js";

/** @type {Record<string, [string, string]>} */
const STATES = { signed_in: ["signed in", "good"], static: ["static credential", "good"], not_needed: ["needs no sign-in", "faint"] };

const content = make("div");

export const signIns = {
  element: make("section", "view", make("h2", {}, "Sign-ins"), content),
  async refresh() {
    const { slots, servers } = await daemon.status();
    const none = empty("No sign-ins yet", "A server or API that you add with ", code("gatepost add LABEL URL"), " has its sign-in here.");
    const all = slots.map((slot) => ({
      slot,
      consent: consentOf(slot.label),
      isApi: !servers.some(({ label, api }) => label === slot.label && !api),
    }));
    redraw(content, all, () => [entries(all.map(entry), none)]);
  },
};

/** @param {{ slot: SlotStatus, consent: Consent | undefined, isApi: boolean }} shown */
function entry({ slot: { label, root, state, token, warning, export: isExported, disabled: isDisabled }, consent, isApi }) {
  const facts = [
    root,
    token?.scopes.length && `scopes ${token.scopes.join(" ")}`,
    token && (token.refreshable ? "renews itself" : "not refreshable"),
    state !== "not_needed" && (isExported ? "agents may have its token" : "its token stays in the daemon"),
  ];
  const [word, tone] = consent ? ["signing in", "warn"] : (STATES[state] ?? ["signed out", "faint"]);
  const problem = !isDisabled && warning;
  const maySignIn = !isDisabled && !consent && (state === "signed_out" || (state === "signed_in" && warning));
  const change = () => report(daemon.setDisabled(label, !isDisabled), `${label} is ${isDisabled ? "enabled" : "disabled"}`);
  return make(
    "li",
    {},
    make("h3", {}, label, badge(word, problem ? "bad" : tone), isDisabled && badge("disabled")),
    make("p", "faint", facts.filter(Boolean).join(" · ")),
    problem && make("p", "bad", problem),
    consent && make("p", {}, `You sign in at ${URL.parse(consent.url)?.host}`, consent.user_code && ` with the code ${consent.user_code}`, " · ", countdown(consent.deadline)),
    actions(
      maySignIn && action(warning ? "Try again" : "Sign in", `to ${label}`, () => signIn(label), "sign"),
      consent && action("Open the sign-in", `to ${label}`, () => openSignIn(consent), "sign"),
      consent && action("Cancel", `the sign-in to ${label}`, () => daemon.cancelConsent(consent.id)),
      state === "signed_in" && action("Sign out", `of ${label}`, () => signOut(label)),
      isApi && action(isDisabled ? "Enable" : "Disable", label, change, "use"),
    ),
  );
}

/** @param {string} label */
export async function signIn(label) {
  await daemon.signIn(label);
  location.hash = "#/sign-ins";
}

/** @param {string} label */
async function signOut(label) {
  const consequence = make("p", {}, "Its tokens are revoked, and every agent loses access until you sign in again.");
  if (!(await confirm(`Sign out of ${label}?`, "Sign out", consequence))) return;
  const { warning } = await daemon.signOut(label);
  if (!warning) return toast(`Signed out of ${label}`, "good");
  const advice = make("p", {}, "It is forgotten here. To be sure, end Gatepost's access in your account at the provider.");
  await tell(`The token of ${label} may still be valid`, make("p", "bad", warning), advice);
}
