// The answers to a call: their buttons, and the dialogs behind them.

/** @import { Approve, Offer, Reach } from "./api.js" */
/** @import { Approval } from "./daemon.js" */
/** @import { Form } from "./yes-dialog.js" */

import { alsoRuns } from "./call.js";
import * as daemon from "./daemon.js";
import { confirm, make, toast } from "./dom.js";
import { askForYes, fixedForm, offerForm } from "./yes-dialog.js";

/**
 * What the inbox does for the answers of one call.
 * @typedef {object} Inbox
 * @property {() => boolean} isAnswerable Whether the call still waits in front, with no dialog over it.
 * @property {() => Reach | undefined} reach
 * @property {<Answer>(answer: Promise<Answer>) => Promise<Answer>} inDialog
 * @property {(request: Promise<unknown>, done: string) => Promise<void>} conclude
 */

/** What was typed for a call, kept in case its answer does not get through. @type {WeakMap<Approval, { reason?: string, form?: Form }>} */
const drafts = new WeakMap();

/** @type {(label: string, key: string, className: string, onclick: () => unknown) => HTMLButtonElement} */
export function button(label, key, className, onclick) {
  return make("button", { className, onclick, ariaKeyShortcuts: key }, label, make("kbd", { ariaHidden: "true" }, key));
}

/**
 * The buttons that say yes are off. `withOffer` gives those that may be turned on.
 * @param {Approval} call
 * @param {Inbox} inbox
 */
export function answersTo(call, inbox) {
  const draft = drafts.get(call) ?? {};
  drafts.set(call, draft);
  let isBusy = false;

  /** One yes at a time, so that a double click sends one. @type {(give: () => Promise<void>) => () => Promise<void>} */
  const alone = (give) => async () => {
    if (isBusy) return;
    isBusy = true;
    await give().catch((error) => toast(error.message, "bad"));
    isBusy = false;
  };

  /** @type {(answer: Approve, how: string, released: number) => Promise<void>} */
  function approve(answer, how, released) {
    const late = inbox.reach()?.is_awaited === false && "The agent must repeat the call for it to run.";
    return inbox.conclude(daemon.approve(call.id, answer), [`approved ${how}.`, alsoRuns(released), late].filter(Boolean).join(" "));
  }

  /** @type {(action: string, form: Form, how: string) => Promise<void>} */
  async function approveInDialog(action, form, how) {
    const yes = await inbox.inDialog(askForYes(call, action, form));
    if (yes) await approve(yes.answer, how, yes.preview.released.length);
  }

  async function allowForSession() {
    const { released } = await daemon.preview(call.id, { session: true });
    if (!inbox.isAnswerable()) return;
    if (released.length) await approveInDialog("Let them all run", fixedForm({ session: true }), "for the session");
    else await approve({ session: true }, "for the session", 0);
  }

  async function deny() {
    const title = `${call.server}/${call.tool}`.slice(0, 200);
    const reason = make("input", { placeholder: "Reason for the agent (optional)", ariaLabel: "Reason", maxLength: 2000, value: draft.reason ?? "" });
    if (await inbox.inDialog(confirm(`Deny ${title}?`, "Deny", make("p", "faint", call.arguments), reason))) {
      draft.reason = reason.value;
      await inbox.conclude(daemon.deny(call.id, { reason: reason.value }), "denied");
    }
  }

  const similar = button("Allow similar", "r", "", () => {});
  const always = () => approveInDialog("Make the rule", fixedForm({ always: true }), "and allowed from now on");
  const yeses = [
    button("Approve once", "y", "primary", alone(() => approve({}, "once", 0))),
    similar,
    ...(call.stateless ? [] : [button("Session", "s", "", alone(allowForSession))]),
    ...(call.is_shell ? [] : [button("Always", "a", "", alone(always))]),
  ];
  for (const yes of yeses) yes.disabled = true;

  /** @param {Offer} offer */
  function withOffer(offer) {
    if (!offer.conditions) {
      similar.title = "No safe rule can be offered for this call";
      return yeses.filter((yes) => yes !== similar);
    }
    const form = (draft.form ??= offerForm(call, offer));
    similar.onclick = alone(() => approveInDialog("Make the rule", form, "and similar calls allowed from now on"));
    return yeses;
  }
  return { all: [...yeses, button("Deny", "n", "bad", deny)], withOffer };
}
