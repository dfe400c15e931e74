// The rules, classes and session answers in force.

/** @import { Rule } from "./api.js" */

import { activityLink, readAddress, writeAddress } from "./address.js";
import * as daemon from "./daemon.js";
import { action, actions, badge, code, confirm, countdown, counted, empty, entries, make, moment, option, redraw, toastOutcome } from "./dom.js";

/** @type {Record<string, string>} */
export const TONES = { allow: "good", ask: "warn", block: "bad", protect: "bad" };
const EFFECTS = ["block", "protect", "ask", "allow", "classify"];
const PAGE = 200;
/** What each rule of the careful set asks about. @type {Record<string, string>} */
const CAREFUL = {
  "careful/deletion": "deletes the workspace, its .git, or a tree outside it",
  "careful/forced-push": "forces a push, or pushes the deletion of a branch",
  "careful/discarded-work": "has git discard work",
  "careful/secrets": "reaches a key, a cloud credential or a .env file",
  "careful/start-up-files": "writes a shell's start-up file, git's hooks or an agent's settings",
  "careful/downloaded-code": "runs what it downloads",
  "careful/sudo": "runs sudo or its like",
};

/** A protection holds for every label, so it names none. @param {Rule} rule */
const nameOf = ({ effect, label, pattern }) => (effect === "protect" ? pattern : `${label}/${pattern}`);
/** @param {Rule} rule */
const whoseOf = ({ profile }) => (profile ? `profile ${profile}` : "every profile");
/** @param {Rule} rule */
const lastUse = ({ usage }) => (usage?.last_used ? Date.parse(usage.last_used) : 0);
/** @param {Rule} rule */
const callsOf = ({ usage }) => usage?.calls ?? 0;
/** @param {Rule} rule */
const restricts = ({ effect }) => ["block", "ask", "protect"].includes(effect);
/** @param {Rule} rule */
const coversNothing = ({ is_void, tools, changed_tools }) => is_void || (tools.length > 0 && changed_tools.length === tools.length);
/** The words on its badges, which a search finds too. @param {Rule} rule */
const marksOf = (rule) => [rule.is_unused && "unused", coversNothing(rule) ? "void" : rule.changed_tools.length > 0 && "changed"].flatMap((mark) => mark || []);

/** Of equals, the newer comes first. @type {Record<string, [string, (one: Rule, other: Rule) => number]>} */
const ORDERS = {
  effect: ["Blocks first", (one, other) => EFFECTS.indexOf(one.effect) - EFFECTS.indexOf(other.effect)],
  name: ["By name", (one, other) => nameOf(one).localeCompare(nameOf(other))],
  newest: ["Newest first", () => 0],
  most: ["Most used", (one, other) => callsOf(other) - callsOf(one)],
  least: ["Least used", (one, other) => callsOf(one) - callsOf(other)],
  recent: ["Last used", (one, other) => lastUse(other) - lastUse(one)],
};

const search = make("input", { type: "search", name: "search", placeholder: "Search, or try unused or void", ariaLabel: "search" });
const order = make("select", { name: "sort", ariaLabel: "sort" }, ...Object.entries(ORDERS).map(([value, [label]]) => option(value, label)));
const content = make("div", "stack");
/** @type {Rule[]} */
let all = [];
let shownCount = PAGE;

export const rules = {
  element: make("section", "view", make("h2", {}, "Rules"), make("div", { className: "filters pair", role: "search", oninput: filter }, search, order), content),
  enter: () => readAddress([search, order], { sort: "effect" }),
  async refresh() {
    all = (await daemon.rules()).rules.reverse();
    draw();
  },
};

function filter() {
  writeAddress([search, order]);
  shownCount = PAGE;
  draw();
}

function draw() {
  const words = search.value.toLowerCase().split(/\s+/);
  /** @param {Rule} rule */
  const textOf = (rule) => [rule.id, rule.effect, rule.class, nameOf(rule), rule.name, rule.reason, rule.profile, rule.session && "session", ...marksOf(rule), ...rule.tools].join(" ").toLowerCase();
  const found = all.filter((rule) => words.every((word) => textOf(rule).includes(word))).sort(ORDERS[order.value]?.[1]);
  const shown = found.slice(0, shownCount);
  const none = all.length
    ? empty("No rule matches", "A rule is found by its tool, path, conditions, name, reason, profile or id, and by the words unused, void and changed.")
    : empty("No rules yet", "Every tool asks. Answer a call with Allow similar, or class a tool under Servers.");
  const more = () => ((shownCount += PAGE), draw());
  redraw(content, [shown, found.length, all.length], () => [
    entries(shown.map(entry), none),
    found.length > shown.length && actions(action("Show more", "rules", more)),
  ]);
}

/** @param {Rule} rule */
function entry(rule) {
  const facts = [
    rule.name,
    whoseOf(rule),
    rule.tools.length > 0 && `pinned to ${counted(rule.tools.length, "tool")}`,
    rule.session ? "until its session ends" : !rule.expires_at && "until revoked",
  ];
  const end = rule.expires_at ? [" · ", countdown(rule.expires_at)] : [];
  const stale = rule.is_void ? `${rule.label} has been changed since` : rule.changed_tools.length > 0 && `${rule.changed_tools.join(", ")} changed or went`;
  const doing = doingOf(rule);
  return make(
    "li",
    {},
    make("h3", {}, nameOf(rule), badge(rule.class ? `class ${rule.class}` : rule.effect, TONES[rule.effect]), ...marksOf(rule).map((mark) => badge(mark, "warn"))),
    doing && make("p", {}, doing),
    make("p", "faint", facts.filter(Boolean).join(" · "), ...end),
    rule.reason && make("p", {}, `${rule.effect === "ask" ? "If the call does not run, the" : "The"} model is told: ${rule.reason}`),
    rule.effect !== "classify" && make("p", "faint", ...usesOf(rule)),
    stale && make("p", "warn", `No longer covered: ${stale}.`),
    actions(action("Revoke", nameOf(rule), () => revoke(rule), rule.id)),
  );
}

/** What an ask rule or a protection does, which its name alone does not say. @param {Rule} rule */
function doingOf({ effect, name, writes_only, servers_only }) {
  if (effect === "ask") return `You are asked before each ${name && name in CAREFUL ? `call that ${CAREFUL[name]}` : "such call"}, whatever allows it.`;
  if (effect !== "protect") return undefined;
  const refused = `A call to ${servers_only ? "a server's" : "any"} tool that would ${writes_only ? "change" : "read or change"} these files is refused.`;
  return [refused, writes_only && "They may be read.", servers_only && "It does not bind the agents' own tools."].filter(Boolean).join(" ");
}

/** @param {Rule} rule */
function usesOf(rule) {
  const { usage, id } = rule;
  if (!usage) return ["Its uses cannot be counted while the audit log fails"];
  if (usage.last_used) {
    const link = make("a", { href: activityLink({ hours: "all", kind: "call", rule: id }), name: `uses ${id}` }, `Used ${counted(usage.calls, "time")}`);
    return [link, `, last on ${moment(usage.last_used)}`];
  }
  if (!usage.is_complete) return ["No use in the log, which does not reach back to when the rule was made"];
  return [restricts(rule) ? "No call has met it yet" : "Never used"];
}

/** @param {Rule} rule */
export function inWords(rule) {
  const words = rule.class ? `class ${rule.class} of ${nameOf(rule)}` : `${rule.effect} ${nameOf(rule)}`;
  return [code(words), rule.name && ` (${rule.name})`, ` for ${rule.session ? "one session of " : ""}${whoseOf(rule)}`];
}

/** What happens once a rule has gone, where no other rule decides. @param {Rule} rule */
function consequenceOf(rule) {
  const usual = rule.label === "host" ? "run unasked if the agent's own settings allow them" : "ask you or run, as their class and the profile's mode say";
  if (rule.effect === "protect") return "Unless another rule stops them, tools may then reach these files like any others, with no question where a rule or the agent's own settings allow the call.";
  if (rule.effect === "block") return `This rule then no longer refuses its calls. Where no other rule decides, they ${usual}.`;
  if (rule.effect === "ask") return `This rule then no longer puts its calls to you. Where no other rule decides, they ${usual}.${rule.name ? " Setup does not bring it back while the agent stays connected." : ""}`;
  if (rule.is_unused && coversNothing(rule)) return "It covers nothing any more, so nothing changes.";
  if (rule.effect === "classify") return "Its tools lose this class. A tool with no class asks unless a rule allows it, and is hidden in mode read-only.";
  return "Its calls then need a yes again, unless something else lets them run.";
}

/** @type {(heading: string, others: Rule[]) => HTMLElement | false} */
const listOf = (heading, others) => others.length > 0 && make("div", "others warn", heading, ...others.map((other) => make("p", {}, ...inWords(other))));

/** @param {Rule} rule */
export async function revoke(rule) {
  const others = (await daemon.cover(rule.id)).rules;
  const alike = others.filter((other) => restricts(other) === restricts(rule));
  const freed = others.filter((other) => !alike.includes(other));
  const words = [
    make("p", {}, ...inWords(rule)),
    make("p", {}, consequenceOf(rule)),
    listOf("Some of its calls are still covered by:", alike),
    listOf("Some of its calls may then run without asking, by:", freed),
  ];
  if (await confirm(rule.class ? "Remove this class?" : "Revoke this rule?", "Revoke", ...words)) {
    await toastOutcome(daemon.revoke(rule.id), `The rule is revoked${alike.length ? ", but another still covers some of its calls" : ""}`);
  }
}
