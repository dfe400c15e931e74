// One session of the report. Each row opens to its entries, and a refused one has its rule.

/** @import { NarrowRule, ReportCounts, ReportList, ReportRow, SessionReport } from "./api.js" */

import { RESULTS } from "./chart.js";
import * as daemon from "./daemon.js";
import { action, badge, code, confirmDeliberately, counted, fill, make, moment, toastOutcome } from "./dom.js";
import { entryRow } from "./entry.js";

/** The dialog's button comes on after this, so that a double click cannot make a rule. */
const READING_MS = 500;

const LISTS = /** @type {const} */ ([
  ["written", "Files written"],
  ["deleted", "Files deleted"],
  ["risky", "Risky commands"],
  ["commands", "Other commands"],
  ["other_tools", "Other tools"],
  ["service_writes", "Writes to services"],
  ["hosts", "Hosts reached"],
  ["refused", "Refused or missed"],
  ["notes", "Notes"],
]);
/** The rows of these lists are short, so they share their lines. */
const SHORT = new Set(["written", "deleted", "commands", "other_tools", "hosts"]);

/** @param {ReportCounts} calls */
const totalOf = ({ ran, failed, unknown, refused }) => ran + failed + unknown + refused;

/**
 * @param {SessionReport} session
 * @param {string | undefined} link To this session by itself, with its lists in full.
 * @param {() => Promise<void>} reload
 */
export function sessionCard(session, link, reload) {
  const { agent, workspace, profile, run, began, last_call, calls, reads, without_summary, partly_known } = session;
  const time = [...new Set([moment(began), moment(last_call)])].join(" to ");
  const facts = [workspace, profile && `profile ${profile}`, time];
  /** @type {[number, string, string][]} */
  const ends = [
    [calls.ran, "ran", "good"],
    [calls.failed, "failed", RESULTS.failed],
    [calls.unknown, "with an unknown outcome", "faint"],
    [calls.refused, "refused or missed", "bad"],
  ];
  const totals = ends.map(([count, end, tone]) => count > 0 && badge(`${count.toLocaleString()} ${end}`, tone));
  /** @type {(name: string, title: string, list: ReportList) => HTMLElement} */
  const listOf = (name, title, { rows, more }) => {
    // An agent that reports no outcomes would have the same mark on each row.
    const isAllUnknown = rows.length > 1 && rows.every(({ calls }) => calls.unknown > 0 && calls.unknown === totalOf(calls));
    const rest = `and ${more.toLocaleString()} more`;
    const list = make(
      "ul",
      `deeds of-${name} ${SHORT.has(name) ? "short" : ""}`,
      ...rows.map((row) => make("li", {}, expandableRow(row, !isAllUnknown), remedy(row, session, reload))),
      more > 0 && make("li", "faint", link ? make("a", { href: link }, rest) : rest),
    );
    return make("div", "list", make("h4", {}, title, isAllUnknown && badge("outcome unknown")), list);
  };
  const lists = LISTS.filter(([name]) => session[name].rows.length > 0);
  const remarks = [
    totalOf(reads) > 0 && `Beside these, it made ${counted(totalOf(reads), "read")}.`,
    without_summary > 0 && `For ${counted(without_summary, "call")}, the log has only the tool and not what it did.`,
    partly_known > 0 && `For ${counted(partly_known, "call")}, the log has only a part of what it did.`,
  ].filter(Boolean);
  return make(
    "article",
    "card session",
    make("h3", {}, agent, run && badge(`run ${run}`, "odd"), ...totals),
    make("p", "faint", facts.filter(Boolean).join(" · ")),
    ...lists.map(([name, title]) => listOf(name, title, session[name])),
    remarks.length > 0 && make("p", "faint", remarks.join(" ")),
  );
}

/**
 * @param {ReportRow} row
 * @param {boolean} marksUnknown
 */
function expandableRow(row, marksUnknown) {
  const total = totalOf(row.calls);
  /** @type {(count: number, end: string, tone: string) => HTMLElement | false} */
  const mark = (count, end, tone) => count > 0 && badge(count === total ? end : `${count.toLocaleString()} ${end}`, tone);
  const summary = make(
    "summary",
    {},
    code(row.text),
    total > 1 && make("span", "faint", ` ×${total.toLocaleString()}`),
    mark(row.calls.failed, "failed", RESULTS.failed),
    marksUnknown && mark(row.calls.unknown, "outcome unknown", "faint"),
    row.reason && make("small", "faint", row.reason),
  );
  const list = make("ol", "timeline logged");
  const details = make("details", "deed", summary, list);
  details.ontoggle = async () => {
    if (details.open) fill(list, ...(await entriesOf(row).catch((error) => [make("li", "day", error.message)])));
  };
  return details;
}

/** @param {ReportRow} row */
async function entriesOf(row) {
  const { entries } = await daemon.reportEntries(row.entries);
  const shown = entries.reverse().map((logged) => entryRow(logged).element);
  if (entries.length === 0) return [make("li", "day", "The log no longer has these entries.")];
  return totalOf(row.calls) > entries.length ? [...shown, make("li", "day", "These are the latest. Activity has all entries.")] : shown;
}

/**
 * @param {ReportRow} row
 * @param {SessionReport} session
 * @param {() => Promise<void>} reload
 */
function remedy({ remedy, entries, text }, { profile }, reload) {
  if (!remedy) return undefined;
  const { allow, revoke, words } = remedy;
  if (allow) {
    const act = () => makeRule(allow, entries[entries.length - 1], profile).then(reload);
    return make("div", "remedy", make("p", {}, code(inWords(allow))), action("Make this rule", `for ${text}`, act));
  }
  if (!revoke) return make("p", "remedy", words);
  const link = make("a", { href: `#/rules?${new URLSearchParams({ search: revoke.id })}` }, "Revoke it under Rules");
  return make("div", "remedy", make("p", {}, "In the way: ", code(revoke.words), " ", link));
}

/** @param {NarrowRule} rule */
const inWords = ({ calls, conditions }) => `allow ${calls}${conditions.length ? ` where ${conditions.join("; ")}` : ""}`;

/**
 * @param {NarrowRule} rule
 * @param {number} entry
 * @param {string | null} profile
 */
async function makeRule(rule, entry, profile) {
  const whose = profile ? `It holds for profile ${profile}` : "It holds for this server's own connections";
  const content = [
    make("p", {}, code(`allow ${rule.calls}`), rule.conditions.length ? " where" : " with any arguments"),
    ...rule.conditions.map((condition) => make("p", {}, code(condition))),
    make("p", {}, `${whose} until you revoke it, also for calls that are waiting now. The call that was refused is not repeated.`),
  ];
  if (await confirmDeliberately("Let such calls run without asking?", "Make the rule", READING_MS, ...content)) {
    await toastOutcome(daemon.allowEntry(entry, rule), "The rule is made");
  }
}
