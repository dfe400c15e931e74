// The tools of one server or API, each with its class and the rules that cover it.

/** @import { Class, KnownTool, ReviewedTool } from "./api.js" */

import * as daemon from "./daemon.js";
import { action, actions, badge, code, confirm, counted, fill, make, option, toastOutcome } from "./dom.js";
import { TONES, inWords, revoke } from "./rules.js";

/** @type {Record<string, string>} */
const MEANINGS = {
  read: "It runs without asking, for every agent that sees it.",
  write: "It asks, unless the mode is auto or a rule allows it.",
  destructive: "It asks in every mode, unless a rule allows it.",
};

/** A list of more tools than this has a filter. */
const FEW_TOOLS = 10;
/** Each label's filter, which outlasts a redraw. @type {Map<string, HTMLInputElement>} */
const filters = new Map();

/**
 * @param {string} label
 * @param {KnownTool[]} tools
 */
export function toolList(label, tools) {
  const list = make("ul", "tools", ...tools.map((tool) => row(label, tool)));
  if (tools.length <= FEW_TOOLS) return list;
  const filter = filters.get(label) ?? make("input", { type: "search", placeholder: "Filter by name, description, class or rule", ariaLabel: `Filter the tools of ${label}` });
  filters.set(label, filter);
  const count = make("span", { className: "faint", role: "status" });
  const rows = [...list.children].map((element, at) => ({ element, text: textOf(tools[at]) }));
  const narrow = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    const found = rows.filter(({ text }) => words.every((word) => text.includes(word)));
    fill(list, ...found.map(({ element }) => element));
    fill(count, found.length < rows.length && `${found.length} of ${counted(rows.length, "tool")}`);
  };
  filter.oninput = narrow;
  narrow();
  const hadFocus = document.activeElement === filter;
  // Moving the filter into the new list takes the focus from it.
  if (hadFocus) queueMicrotask(() => filter.focus({ preventScroll: true }));
  return make("div", {}, make("div", "tool-filter", filter, count), list);
}

/** @param {ReviewedTool} tool */
const classOf = (tool) => (tool.class === "unknown" ? "unclassified" : tool.class);

/** @param {KnownTool} tool */
const textOf = ({ review, rules }) => [review.tool, review.description, classOf(review), ...rules.map(({ effect }) => effect)].join(" ").toLowerCase();

/**
 * @param {string} label
 * @param {KnownTool} tool
 */
function row(label, { review: tool, requests, rules: about, class_rule: classRule, block: ownBlock }) {
  const name = `${label}/${tool.tool}`;
  const blocking = ownBlock ? action("Unblock", name, () => revoke(ownBlock), "block") : action("Block", name, () => block(label, tool, requests), "block");
  const rules = about.map((rule) => make("p", TONES[rule.effect] ?? "good", ...inWords(rule)));
  const isOverruled = about.some(({ effect }) => effect === "block" || effect === "ask");
  const byClass = classRule && make("p", {}, `You gave it the class ${tool.class}. ${MEANINGS[tool.class] ?? ""}${isOverruled ? " A block or an ask rule comes first." : ""}`);
  return make(
    "li",
    {},
    make("h4", {}, code(tool.tool), badge(classOf(tool))),
    make("div", "faint", ...(tool.description?.split("\n") ?? []).map((line) => make("p", {}, line))),
    requests && make("p", "faint", "Rules name its requests, as in ", code(`${label}/${requests}`), "."),
    byClass,
    ...(rules.length || byClass ? rules : [make("p", "faint", "No rule covers it.")]),
    actions(!requests && action("Class", name, () => classify(label, tool)), classRule && action("Remove class", `of ${name}`, () => revoke(classRule)), blocking),
  );
}

/**
 * @param {string} label
 * @param {ReviewedTool} tool
 */
async function classify(label, tool) {
  const choice = make("select", { ariaLabel: "class" }, ...Object.keys(MEANINGS).map((name) => option(name)));
  choice.value = tool.class in MEANINGS ? tool.class : "destructive";
  const meaning = make("p", {}, MEANINGS[choice.value]);
  choice.oninput = () => (meaning.textContent = MEANINGS[choice.value]);
  const hint = tool.suggested in MEANINGS && make("p", "faint", `Its server calls it ${tool.suggested}, which nothing has checked.`);
  if (await confirm(`Which class is ${label}/${tool.tool}?`, "Set the class", choice, meaning, hint)) {
    await toastOutcome(daemon.classify(label, tool, /** @type {Class} */ (choice.value)), `${label}/${tool.tool} is now ${choice.value}`);
  }
}

/**
 * @param {string} label
 * @param {ReviewedTool} tool
 * @param {KnownTool["requests"]} requests
 */
async function block(label, { tool }, requests) {
  const reach = requests && make("p", {}, "The rule blocks ", code(`${label}/${requests}`), ", also for gatepost fetch and the programs of a run.");
  if (await confirm(`Block ${label}/${tool}?`, "Block it", make("p", {}, "No agent sees or runs it until you revoke the rule."), reach)) {
    await toastOutcome(daemon.block(label, tool), `${label}/${tool} is blocked`);
  }
}
