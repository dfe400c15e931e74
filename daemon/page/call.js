// A call or a sign-in, laid out for reading.

/** @import { Consent, Offer, Reach, Row } from "./api.js" */
/** @import { Approval } from "./daemon.js" */

import { badge, code, countdown, counted, factList, make } from "./dom.js";

const CHUNK_CHARS = 8000;
/** @type {Record<string, string>} */
const CLASS_TONES = { read: "good", write: "warn", destructive: "bad" };

/** @param {Approval} call */
export function callSummary(call) {
  const kind = call.is_connection ? badge("network", "warn") : badge(call.class === "unknown" ? "unclassified" : call.class, CLASS_TONES[call.class]);
  const asker = call.is_connection ? { "Asked by": `${call.server === "host" ? `a run of ${call.profile}` : `the server ${call.server}`}, from its sandbox` } : { Profile: call.profile };
  const facts = { ...asker, Client: call.client?.slice(0, 60), Workspace: call.workspace };
  return [
    make("header", {}, make("h2", {}, make("span", "faint", `${call.server}/`), call.tool), kind, countdown(call.deadline)),
    factList(facts),
  ];
}

/** @param {Row[]} rows */
export function callRows(rows) {
  return make("div", "rows", ...rows.flatMap(row));
}

/** @param {Offer} offer */
export function offerRows({ near_rule, words }) {
  return [
    near_rule && make("div", {}, make("h3", "warn", "A rule came near"), make("p", "row change", near_rule)),
    words && make("div", {}, make("h3", {}, "Offered rule"), make("p", "row", words)),
  ];
}

/** @param {number} count */
export const alsoRuns = (count) => (count ? `${counted(count, "other waiting call")} will run too.` : "");

/**
 * What a yes would do that the person may not expect.
 * @param {Approval} call
 * @param {Reach} reach
 */
export function reachNotes(call, reach) {
  const counts = Object.entries({ "Allow similar": reach.similar, Session: call.stateless ? 0 : reach.session, Always: call.is_shell ? 0 : reach.always });
  const releases = counts.filter(([, count]) => count).map(([answer, count]) => `${count} by ${answer}`);
  return [
    !reach.is_awaited && make("p", {}, "The agent has stopped waiting. After a yes, it must repeat the call for it to run."),
    releases.length > 0 && make("p", {}, `Other waiting calls that would run too: ${releases.join(", ")}.`),
  ];
}

/** @param {Consent} consent */
export const openSignIn = ({ url }) => /^https?:/.test(url) && open(url, "_blank", "noreferrer");

/** @param {Consent} consent */
export function consentReading(consent) {
  return [
    make("header", {}, make("h2", {}, `Sign in to ${consent.label}`), countdown(consent.deadline)),
    make("p", {}, "You sign in once, at ", make("strong", {}, URL.parse(consent.url)?.host), ", and all your agents share it."),
    consent.user_code && make("div", {}, make("h3", {}, "Enter this code there"), make("p", "code", consent.user_code)),
    make("div", "faint", make("h3", {}, "Address"), code(consent.url)),
  ];
}

/** @param {Row} row */
function row({ kind, depth, name, text }) {
  if (kind === "heading" || (kind === "diff" && depth === 0)) return [make("h3", {}, name)];
  if (kind === "why") return [make("h3", "warn", name), make("p", "row change why", text)];
  if (kind === "description") return [make("div", "said", make("h3", {}, name), make("p", {}, text))];
  if (kind === "change" && depth === 0) return [make("h3", "warn", name), make("p", "row change", text)];
  const value = make(kind === "lines" ? "pre" : "span", "text");
  // The daemon has escaped these already, all but their line breaks.
  value.append(...(text.length > CHUNK_CHARS ? chunks(text) : [text]));
  const line = make("div", {}, name !== null && make("span", "name", `${name}: `), kind !== "lines" && value);
  const element = make("div", `row ${kind}`, line, kind === "lines" && value);
  if (kind === "diff") element.dataset.mark = text[0];
  if (text.length > CHUNK_CHARS) value.style.flex = "1";
  element.style.setProperty("--depth", String(depth));
  return [element];
}

/**
 * Pieces that end with a line where they can, and never inside a character.
 * @param {string} text
 */
function chunks(text) {
  const pieces = text.match(new RegExp(`[^]{1,${CHUNK_CHARS}}(?:\n|$)|[^]{1,${CHUNK_CHARS}}`, "gu")) ?? [];
  return pieces.map((piece) => Object.assign(make("span", "chunk"), { textContent: piece }));
}
