// What waits, and which of it is in front of the person.
//
// No key or click may land on a call that they have not seen. So what is in front changes only by
// their own doing, and the buttons that say yes stay off for a moment after it appears. A no is
// never held back, and a rule takes a second step.

/** @import { Consent, Reach } from "./api.js" */
/** @import { Approval, Change } from "./daemon.js" */

import { answersTo, button } from "./answers.js";
import { callRows, callSummary, consentReading, offerRows, openSignIn, reachNotes } from "./call.js";
import * as daemon from "./daemon.js";
import { byId, closeDialog, countdown, empty, fill, make, redraw, toast, toastOutcome } from "./dom.js";
import { ARMING_MS, refreshYesDialog } from "./yes-dialog.js";

/** @typedef {{ subject: Approval | Consent, row: HTMLButtonElement, ending?: string, isAnswering?: boolean,
 *   reach?: Reach }} Item */

/** How long a sign-in that succeeded stays in front, if nothing else waits. Any other ending stays. */
const LINGER_MS = 1500;
const RETRY_MS = 2000;
const REACH_PAUSE_MS = 100;
const SIGNED_IN = "Signed in";
/** @type {Record<string, string>} */
const ENDINGS = { approved: "Approved elsewhere", denied: "Denied elsewhere", expired: "Expired" };
/** @type {Record<string, number>} */
const STEPS = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1 };
const SCROLL_KEYS = [" ", "PageDown", "PageUp", "Home", "End"];

/** @type {Map<string, Item>} */
const items = new Map();
/** @type {Item | undefined} */
let front;
/** The buttons that wait for the item in front to have been seen, once all of it is shown. @type {HTMLButtonElement[]} */
let buttons = [];
let armingTimer = 0;
let reachTimer = 0;
/** Settles when no dialog of the inbox is open. @type {Promise<unknown> | undefined} */
let dialog;

const list = make("div", { className: "waiting card", role: "group", ariaLabel: "Waiting", onpointerleave: tidy });
const pane = make("article", "front card");
export const element = make("div", "inbox", list, pane);

export function refresh() {
  show(front ?? waiting()[0]);
}

/** @param {Change} change */
export function follow({ name, data }) {
  if (name === "snapshot") {
    const all = [...data.approvals, ...data.consents];
    const ids = new Set(all.map(({ id }) => id));
    for (const id of items.keys()) if (!ids.has(id)) end(id, "No longer waiting");
    all.forEach(add);
  } else if (name === "approval_opened" || name === "consent_opened") add(data);
  else if (name === "approval_closed") end(data.id, ENDINGS[data.outcome] ?? ["Withdrawn", data.cause].filter(Boolean).join(": "));
  else if (name === "consent_closed") end(data.id, data.error?.message ?? SIGNED_IN);
  tidy();
  if (!front && !dialog && waiting().length) show(waiting()[0]);
  const isAboutCalls = name === "activity" || name === "snapshot" || name.startsWith("approval");
  if (!isAboutCalls) return;
  reachTimer ||= setTimeout(updateReach, REACH_PAUSE_MS);
  refreshYesDialog();
}

/** @param {string} label */
export const consentOf = (label) => waiting().flatMap(({ subject }) => ("label" in subject && subject.label === label ? [subject] : []))[0];

function updateReach() {
  reachTimer = 0;
  const item = front;
  if (!item || item.ending || !("tool" in item.subject)) return;
  // A call that has gone has no reach, and its own event says so.
  daemon.reach(item.subject.id).then((reach) => showReach(item, reach), () => {});
}

/**
 * @param {Item} item
 * @param {Reach} reach
 */
function showReach(item, reach) {
  const notes = pane.querySelector(".notes");
  const call = item.subject;
  item.reach = reach;
  if (item === front && notes && "tool" in call) redraw(notes, reach, () => reachNotes(call, reach));
}

/**
 * A long text has its true height only where it has been laid out, so one jump falls short.
 * @param {HTMLElement} reading
 */
async function scrollToEnd(reading) {
  for (let [still, frames] = [0, 0]; still < 4 && frames < 120; frames += 1) {
    const before = reading.scrollTop;
    reading.scrollTop = reading.scrollHeight;
    still = reading.scrollTop === before ? still + 1 : 0;
    await new Promise(requestAnimationFrame);
  }
}

/** @param {KeyboardEvent} event */
export function takeKey(event) {
  const reading = /** @type {HTMLElement | null} */ (pane.querySelector(".reading"));
  const isOnControl = event.target instanceof Element && event.target.closest("a, .answers button");
  // The browser scrolls what has the focus.
  if (SCROLL_KEYS.includes(event.key) && !isOnControl) reading?.focus();
  if (event.key === "End" && reading?.matches(":focus")) {
    event.preventDefault();
    return void scrollToEnd(reading);
  }
  const isReading = event.key.startsWith("Arrow") && reading?.matches(":focus");
  if (Object.hasOwn(STEPS, event.key) && !isReading) {
    event.preventDefault();
    return front?.ending ? moveOn(STEPS[event.key]) : show(neighbour(STEPS[event.key]) ?? front);
  }
  const pressed = [...pane.querySelectorAll("button")].find((found) => found.ariaKeyShortcuts === event.key);
  // After a letter that did nothing the person may be typing words, whose next a is no answer.
  if (!pressed || pressed.disabled || event.repeat) return void (event.key.length === 1 && arm());
  event.preventDefault();
  pressed.click();
}

const waiting = () => [...items.values()].filter((item) => !item.ending);

/** @param {Approval | Consent} subject */
const titleOf = (subject) => ("tool" in subject ? `${subject.server}/${subject.tool}` : `Sign in to ${subject.label}`);

/** @param {number} step */
function neighbour(step) {
  const all = [...items.values()].filter((item) => !item.ending || item === front);
  return front && all[all.indexOf(front) + step];
}

/** @param {Approval | Consent} subject */
function add(subject) {
  if (items.has(subject.id)) return;
  const about = "tool" in subject ? [subject.is_connection ? "A connection" : subject.profile, subject.arguments].filter(Boolean).join(" · ") : "A sign-in";
  const row = make("button", { tabIndex: -1, onclick: () => show(item) }, make("strong", {}, titleOf(subject).slice(0, 200)));
  row.append(make("small", {}, countdown(subject.deadline)), make("small", "faint", about));
  const item = { subject, row };
  items.set(subject.id, item);
  list.append(row);
}

/**
 * @param {string} id
 * @param {string} how
 */
function end(id, how) {
  const item = items.get(id);
  if (!item || item.ending) return;
  item.ending = how;
  item.row.classList.add("ended");
  if (item !== front) return;
  if (dialog) {
    closeDialog();
    toast(`Your answer was not sent. ${how}.`, "bad");
  }
  if (!item.isAnswering) showEnding(item);
}

/** Rows that have ended keep their place while the pointer is on the list. */
function tidy() {
  const count = waiting().length;
  for (const [id, item] of items) {
    if (item.ending && item !== front && !(count && list.matches(":hover"))) {
      item.row.remove();
      items.delete(id);
    }
  }
  const last = !count && front?.ending === SIGNED_IN && front;
  if (last) setTimeout(() => last === front && !waiting().length && moveOn(), LINGER_MS);
  const idle = /** @type {HTMLElement | null} */ (pane.querySelector(".idle"));
  if (idle) idle.hidden = count > 0;
  fill(byId("count"), String(count)).classList.toggle("none", !count);
  document.title = count ? `(${count}) Gatepost` : "Gatepost";
}

function moveOn(step = 1) {
  show(neighbour(step) ?? neighbour(-step));
}

/**
 * Nothing moves behind the dialog, and the delay starts again when it closes.
 * @template Answer
 * @param {Promise<Answer>} answer
 */
async function inDialog(answer) {
  dialog = answer;
  const given = await answer;
  dialog = undefined;
  arm();
  return given;
}

/** @param {Item | undefined} item */
function show(item) {
  if (front) front.row.ariaCurrent = null;
  [front, buttons] = [item, []];
  pane.classList.remove("ended");
  tidy();
  if (!item) return void fill(pane, empty("Nothing is waiting", "When an agent wants to run a tool or needs a sign-in, it appears here."));
  item.row.ariaCurrent = "true";
  item.row.scrollIntoView({ block: "nearest" });
  const reading = make("div", { className: "reading", tabIndex: 0, role: "region", ariaLabel: "Details" });
  const answers = make("footer", "answers");
  fill(pane, reading, answers);
  if ("tool" in item.subject) void showCall(item, item.subject, reading, answers);
  else showConsent(item, item.subject, reading, answers);
  if (item.ending) showEnding(item);
}

/** @param {Item} item */
function showEnding(item) {
  buttons = [];
  pane.classList.add("ended");
  const answers = /** @type {Element} */ (pane.lastElementChild);
  const idle = make("span", { className: "idle faint", hidden: waiting().length > 0 }, "Nothing is waiting");
  fill(answers, make("strong", { role: "status" }, item.ending), idle, button("Next", "j", "", () => moveOn()));
}

/**
 * @param {Item} item
 * @param {Approval} call
 * @param {HTMLElement} reading
 * @param {HTMLElement} answers
 */
async function showCall(item, call, reading, answers) {
  const { all, withOffer } = answersTo(call, {
    isAnswerable: () => item === front && !item.ending && !item.isAnswering && !dialog,
    reach: () => item.reach,
    inDialog,
    conclude: (request, done) => conclude(item, request, done),
  });
  const more = make("span", { className: "more", hidden: true }, "More below ↓");
  fill(answers, more, ...all);
  fill(reading, ...callSummary(call), make("div", { className: "notes warn", role: "status" }));
  try {
    const [layout, offer, reach] = await Promise.all([daemon.layout(call.id), daemon.offer(call.id), daemon.reach(call.id)]);
    showReach(item, reach);
    const rows = callRows(layout.rows);
    rows.append(...offerRows(offer).filter((row) => row instanceof Node));
    const last = rows.appendChild(make("div"));
    reading.append(rows);
    new IntersectionObserver((seen) => (more.hidden = Boolean(seen.at(-1)?.isIntersecting)), { root: reading }).observe(last);
    if (!reading.isConnected || item.ending) return;
    buttons = withOffer(offer);
    arm();
  } catch (error) {
    if (!item.ending) reading.append(make("p", "bad", /** @type {Error} */ (error).message));
    setTimeout(() => reading.isConnected && !item.ending && show(item), RETRY_MS);
  }
}

/**
 * @param {Item} item
 * @param {Consent} consent
 * @param {HTMLElement} reading
 * @param {HTMLElement} answers
 */
function showConsent(item, consent, reading, answers) {
  const visit = () => openSignIn(consent);
  const cancel = () => conclude(item, daemon.cancelConsent(consent.id), "cancelled");
  buttons = [button("Open the sign-in", "o", "primary", visit), button("Cancel it", "n", "bad", cancel)];
  fill(reading, ...consentReading(consent));
  fill(answers, ...buttons);
  arm();
}

/** Turns the buttons off, and on again once they have been in sight for a moment. */
function arm() {
  clearTimeout(armingTimer);
  for (const found of buttons) found.disabled = true;
  if (!document.hidden) armingTimer = setTimeout(() => buttons.forEach((found) => (found.disabled = false)), ARMING_MS);
}

/**
 * @param {Item} item
 * @param {Promise<unknown>} request
 * @param {string} done
 */
async function conclude(item, request, done) {
  item.isAnswering = true;
  arm();
  const isAnswered = await toastOutcome(request, `${titleOf(item.subject).slice(0, 200)} ${done}`);
  if (isAnswered) end(item.subject.id, "Answered");
  await dialog;
  item.isAnswering = false;
  if (item === front && isAnswered) moveOn();
  else if (item === front && item.ending) showEnding(item);
}

// The click that raises the window must not answer as well.
addEventListener("focus", arm);
document.addEventListener("visibilitychange", arm);
