// One entry of the audit log: a row in the daemon's words, which opens to all that is on record.

/** @import { ActivityRow, AuditEntry, CommandSummary } from "./api.js" */
/** @import { Child } from "./dom.js" */

import { activityLink } from "./address.js";
import { RESULTS } from "./chart.js";
import { badge, make, redraw } from "./dom.js";

/**
 * A row for a list of the class `timeline`. `update` draws a later state of the same entry in its place.
 * @param {ActivityRow} logged
 */
export function entryRow(logged) {
  const result = make("span");
  const ending = make("small", "faint");
  const body = make("div");
  const action = make("strong", logged.result ? "call" : "");
  const time = make("time", { className: "faint", dateTime: logged.entry.time }, new Date(logged.entry.time).toLocaleTimeString());
  const details = make("details", {}, make("summary", {}, time, result, make("span", "words", action, ending)), body);
  const row = { element: make("li", "entry", details), logged, update };
  const drawBody = () => details.open && redraw(body, row.logged, () => [entryFacts(row.logged.entry)]);

  /** @param {ActivityRow} latest */
  function update(latest) {
    row.logged = latest;
    const { entry } = latest;
    const headline = latest.result ? latest.action : latest.ending;
    const facts = [latest.result ? latest.ending : latest.action, entry.profile && `profile ${entry.profile}`, entry.workspace];
    // Each part is left alone unless it changed, so that a selection in it stays.
    redraw(result, latest.result, () => [latest.result ? badge(latest.result, RESULTS[latest.result]) : badge(entry.kind)]);
    redraw(action, headline, () => [headline]);
    redraw(ending, facts, () => [facts.filter(Boolean).join(" · ")]);
    drawBody();
  }
  details.ontoggle = drawBody;
  update(logged);
  return row;
}

/** @param {string[] | undefined} texts */
const lines = (texts = []) => texts.map((text) => make("pre", {}, text));

/** @param {CommandSummary} command */
const commandLines = ({ text, risk }) => [make("pre", {}, text), risk && make("p", "warn", `It ${risk}.`)];

/** @param {string} rule */
const ruleLink = (rule) => make("p", {}, make("a", { href: activityLink({ rule, hours: "all" }) }, `Rule ${rule} and its entries`));

/**
 * All that an entry says, leaving out what it does not have.
 * @param {AuditEntry} entry
 */
function entryFacts(entry) {
  const summary = entry.summary ?? {};
  const rules = [...(entry.rule ? [entry.rule] : []), ...(entry.other_rules ?? [])];
  const hasArguments = entry.arguments !== null && entry.arguments !== undefined;
  /** @type {Record<string, Child[]>} */
  const facts = {
    Commands: (summary.commands ?? []).flatMap(commandLines),
    Writes: lines(summary.written),
    Deletes: lines(summary.deleted),
    Reads: lines(summary.read),
    "Other paths": lines(summary.named),
    Hosts: lines(summary.hosts),
    Targets: lines(summary.targets),
    "Not listed": [summary.is_partial && "It does more than Gatepost could list here."],
    Reason: [entry.reason],
    Rule: [...rules.map(ruleLink), ...lines(entry.conditions)],
    "Would allow it": entry.would_allow ? lines([entry.would_allow, ...(entry.would_allow_where ?? []).map((it) => `where ${it}`)]) : [entry.why_no_allow],
    Arguments: hasArguments ? lines(JSON.stringify(entry.arguments, null, 2).split("\n")) : [],
    Tool: [entry.tool && `${entry.server}/${entry.tool}`],
    Agent: [entry.client],
    Project: [entry.workspace],
    Session: [entry.session],
    Time: [new Date(entry.time).toLocaleString()],
  };
  const known = Object.entries(facts).filter(([, parts]) => parts.some(Boolean));
  return make("dl", "facts", ...known.flatMap(([name, parts]) => [make("dt", {}, name), make("dd", {}, ...parts)]));
}
