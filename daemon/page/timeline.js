// Entries of the audit log as rows.

/** @import { ActivityRow } from "./api.js" */

import { RESULTS } from "./chart.js";
import { badge, make } from "./dom.js";

/** @param {ActivityRow | undefined} logged */
const dayOf = (logged) => logged && new Date(logged.entry.time).toLocaleDateString([], { dateStyle: "full" });

/**
 * @param {ActivityRow[]} rows
 * @param {ActivityRow | undefined} above The row that these follow.
 * @param {(rule: string) => string} linkToRule
 */
export function timelineRows(rows, above, linkToRule) {
  return rows.flatMap((logged, index) => {
    const day = dayOf(logged);
    return [...(day === dayOf(rows[index - 1] ?? above) ? [] : [make("li", "day", day)]), row(logged, linkToRule)];
  });
}

/**
 * @param {ActivityRow} logged
 * @param {(rule: string) => string} linkToRule
 */
function row({ result, entry }, linkToRule) {
  const facts = [
    entry.profile && `profile ${entry.profile}`,
    entry.client,
    entry.workspace,
    [entry.decision, entry.by && `by ${entry.by.replace("_", " ")}`].filter(Boolean).join(" "),
    entry.conditions?.join("; "),
    entry.outcome?.replaceAll("_", " "),
    entry.duration_ms !== null && `${entry.duration_ms.toLocaleString()} ms`,
    entry.tool ? entry.detail : entry.server,
  ];
  const rule = entry.rule ? [" · ", make("a", { href: linkToRule(entry.rule) }, `rule ${entry.rule}`)] : [];
  const what = entry.tool ? make("strong", {}, `${entry.server}/${entry.tool}`) : entry.detail;
  return make(
    "li",
    {},
    make("time", { className: "faint", dateTime: entry.time }, new Date(entry.time).toLocaleTimeString()),
    result ? badge(result, RESULTS[result]) : badge(entry.kind),
    make("div", {}, what, make("small", "faint", facts.filter(Boolean).join(" · "), ...rule)),
  );
}
