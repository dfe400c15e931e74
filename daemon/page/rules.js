// The rules, classes and session answers in force.

/** @import { Rule } from "./api.js" */

import { activityLink, readAddress, writeAddress } from "./address.js";
import * as daemon from "./daemon.js";
import { action, actions, badge, code, confirm, countdown, counted, empty, entries, make, moment, option, redraw, report } from "./dom.js";

/** @type {Record<string, string>} */
export const TONES = { allow: "good", ask: "warn", block: "bad", protect: "bad" };
const EFFECTS = ["block", "protect", "ask", "allow", "classify"];
const PAGE = 200;

/** A protection holds for every label, so it names none. @param {Rule} rule */
const nameOf = ({ effect, label, pattern }) => (effect === "protect" ? pattern : `${label}/${pattern}`);
/** @param {Rule} rule */
const whoseOf = ({ profile }) => (profile ? `profile ${profile}` : "every profile");
/** @param {Rule} rule */
const lastUse = ({ usage }) => (usage?.last_used ? Date.parse(usage.last_used) : 0);
/** @param {Rule} rule */
const callsOf = ({ usage }) => usage?.calls ?? 0;

/** Of equals, the newer comes first. @type {Record<string, [string, (one: Rule, other: Rule) => number]>} */
const ORDERS = {
  effect: ["Blocks first", (one, other) => EFFECTS.indexOf(one.effect) - EFFECTS.indexOf(other.effect)],
  name: ["By name", (one, other) => nameOf(one).localeCompare(nameOf(other))],
  newest: ["Newest first", () => 0],
  most: ["Most used", (one, other) => callsOf(other) - callsOf(one)],
  least: ["Least used", (one, other) => callsOf(one) - callsOf(other)],
  recent: ["Last used", (one, other) => lastUse(other) - lastUse(one)],
};

const search = make("input", { type: "search", name: "search", placeholder: "Search the rules", ariaLabel: "search" });
const order = make("select", { name: "sort", ariaLabel: "sort" }, ...Object.entries(ORDERS).map(([value, [label]]) => option(value, label)));
const content = make("div", "stack");
/** @type {Rule[]} */
let all = [];
let shownCount = PAGE;

export const rules = {
  element: make("section", "view", make("h2", {}, "Rules"), make("div", { className: "filters", role: "search", oninput: filter }, search, order), content),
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
  const textOf = (rule) => [rule.id, rule.effect, rule.class, nameOf(rule), rule.name, rule.reason, rule.profile, ...rule.tools].join(" ").toLowerCase();
  const found = all.filter((rule) => words.every((word) => textOf(rule).includes(word))).sort(ORDERS[order.value]?.[1]);
  const shown = found.slice(0, shownCount);
  const none = all.length
    ? empty("No rule matches", "A rule is found by its tool, path, conditions, name, reason, profile or id.")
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
  const { usage } = rule;
  const uses = usage?.last_used
    ? [make("a", { href: activityLink({ hours: "all", kind: "call", rule: rule.id }), name: `uses ${rule.id}` }, `Used ${counted(usage.calls, "time")}`), `, last on ${moment(usage.last_used)}`]
    : [usage ? "Not used by any call in the log" : "Its uses cannot be counted while the audit log fails"];
  const stale = rule.is_void ? `${rule.label} has been changed since` : rule.changed_tools.length > 0 && `${rule.changed_tools.join(", ")} changed or went`;
  return make(
    "li",
    {},
    make("h3", {}, nameOf(rule), badge(rule.class ? `class ${rule.class}` : rule.effect, TONES[rule.effect]), stale && badge("changed", "warn")),
    make("p", "faint", facts.filter(Boolean).join(" · "), ...end),
    rule.reason && make("p", {}, `The model is told: ${rule.reason}`),
    rule.effect !== "classify" && make("p", "faint", ...uses),
    stale && make("p", "warn", `No longer covered: ${stale}.`),
    actions(action("Revoke", nameOf(rule), () => revoke(rule), rule.id)),
  );
}

/** @param {Rule} rule */
export const inWords = (rule) => [code(`${rule.effect} ${nameOf(rule)}`), ` for ${rule.session ? "one session of " : ""}${whoseOf(rule)}`];

/** @param {Rule} rule */
export async function revoke(rule) {
  const others = (await daemon.cover(rule.id)).rules;
  const still = others.length > 0 && make("div", "warn", "Some of its calls are still covered by:", ...others.map((other) => make("p", {}, ...inWords(other))));
  if (await confirm("Revoke this rule?", "Revoke", make("p", {}, ...inWords(rule)), still)) {
    await report(daemon.revoke(rule.id), `The rule is revoked${still ? ", but another still covers some of its calls" : ""}`);
  }
}
