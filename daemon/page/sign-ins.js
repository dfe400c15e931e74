// The sign-ins. The page is told about their tokens, and is never given one.

/** @import { Consent, SlotStatus } from "./api.js" */

import { openSignIn } from "./call.js";
import * as daemon from "./daemon.js";
import { action, actions, badge, closeDialog, code, confirm, countdown, empty, entries, make, redraw, tell, toast, toastOutcome } from "./dom.js";
import { consentOf } from "./inbox.js";
import { disable } from "./stopping.js";

/** @type {Record<string, [string, string]>} */
const STATES = { signed_in: ["signed in", "good"], static: ["static credential", "good"], not_needed: ["needs no sign-in", "faint"] };

const content = make("div");
/** The labels whose sign-in this tab has asked for, until the daemon answers. @type {Set<string>} */
const starting = new Set();

export const signIns = {
  element: make("section", "view", make("h2", {}, "Sign-ins"), content),
  async refresh() {
    const { slots, servers } = await daemon.status();
    const none = empty("No sign-ins yet", "A server or API that you add with ", code("gatepost add LABEL URL"), " has its sign-in here.");
    const all = slots.map((slot) => ({
      slot,
      consent: consentOf(slot.label),
      isStarting: slot.is_awaiting_provider || starting.has(slot.label),
      isApi: !servers.some(({ label, api }) => label === slot.label && !api),
    }));
    redraw(content, all, () => [entries(all.map(entry), none)]);
  },
};

/** @param {{ slot: SlotStatus, consent: Consent | undefined, isStarting: boolean | undefined, isApi: boolean }} shown */
function entry({ slot, consent, isStarting, isApi }) {
  const { label, root, state, token, warning, export: isExported, disabled: isDisabled } = slot;
  const facts = [
    root,
    token?.scopes.length && `scopes ${token.scopes.join(" ")}`,
    slot.signs_in_itself ? "signs in by itself when it is used" : token && (token.refreshable ? "renews itself" : "not refreshable"),
    state !== "not_needed" && (isExported ? "agents may have its token" : "its token stays in the daemon"),
  ];
  const isSigningIn = Boolean(consent || isStarting);
  const [word, tone] = isSigningIn ? ["signing in", "warn"] : (STATES[state] ?? ["signed out", "faint"]);
  const problem = !isDisabled && !isSigningIn && warning;
  // An API that answers strangers may have more for those who sign in.
  const lacksSignIn = state === "signed_out" || (state === "not_needed" && isApi) || (state === "signed_in" && warning);
  const enable = () => toastOutcome(daemon.setDisabled(label, false), `${label} is enabled`);
  // Only a sign-out ends a grant that needs no person. There is no token to lose by it.
  const end = () => (slot.signs_in_itself && state === "signed_out" ? daemon.signOut(label) : daemon.cancelSignIn(label));
  return make(
    "li",
    {},
    make("h3", {}, label, badge(word, problem ? "bad" : tone), isDisabled && badge("disabled")),
    make("p", "faint", facts.filter(Boolean).join(" · ")),
    problem && make("p", "bad", problem),
    isSigningIn && !consent && make("p", {}, "Gatepost is waiting for the provider to answer."),
    consent && make("p", {}, `You sign in at ${URL.parse(consent.url)?.host}`, consent.user_code && ` with the code ${consent.user_code}`, " · ", countdown(consent.deadline)),
    actions(
      !isDisabled && !isSigningIn && lacksSignIn && action(warning ? "Try again" : "Sign in", `to ${label}`, () => signIn(label), "sign"),
      consent && action("Open the sign-in", `to ${label}`, () => openSignIn(consent), "sign"),
      isSigningIn && action("Cancel", `the sign-in to ${label}`, () => cancel(label, end)),
      state === "signed_in" && action("Sign out", `of ${label}`, () => signOut(slot, isApi)),
      isApi && action(isDisabled ? "Enable" : "Disable", label, isDisabled ? enable : () => disable(label, true), "use"),
    ),
  );
}

/** @param {string} label */
export async function signIn(label) {
  starting.add(label);
  location.hash = "#/sign-ins";
  const [started] = await Promise.allSettled([daemon.signIn(label), signIns.refresh()]);
  const isStillWanted = starting.delete(label);
  await signIns.refresh();
  if (started.status === "rejected" && isStillWanted) throw started.reason;
}

/**
 * @param {string} label
 * @param {() => Promise<unknown>} end
 */
async function cancel(label, end) {
  starting.delete(label);
  await end();
  await signIns.refresh();
}

/**
 * @param {SlotStatus} slot
 * @param {boolean} isApi
 */
async function signOut({ label, signs_in_itself, disabled }, isApi) {
  const returns = signs_in_itself && !disabled;
  const consequence = returns
    ? `Its token is revoked, but agents keep their access: ${label} needs no person to sign in, and does so again when it is next used. To keep agents from it, disable it.`
    : "Its tokens are revoked, and every agent loses access until you sign in again.";
  function disableInstead() {
    closeDialog();
    return disable(label, isApi);
  }
  const instead = returns && actions(Object.assign(action("Disable it instead", `(${label})`, disableInstead), { type: "button" }));
  if (!(await confirm(`Sign out of ${label}?`, "Sign out", make("p", {}, consequence), instead))) return;
  const { warning } = await daemon.signOut(label);
  if (!warning) return toast(`Signed out of ${label}`, "good");
  const advice = make("p", {}, "It is forgotten here. To be sure, end Gatepost's access in your account at the provider.");
  await tell(`The token of ${label} may still be valid`, make("p", "bad", warning), advice);
}
