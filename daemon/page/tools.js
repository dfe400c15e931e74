// The tools of one server or API, each with its class and the rules that cover it.

/** @import { Class, KnownTool, ReviewedTool } from "./api.js" */

import * as daemon from "./daemon.js";
import { action, actions, badge, code, confirm, make, option, report } from "./dom.js";
import { TONES, inWords, revoke } from "./rules.js";

/** @type {Record<string, string>} */
const MEANINGS = {
  read: "It runs without asking, for every agent that sees it.",
  write: "It asks, except in mode auto.",
  destructive: "It asks in every mode, unless a rule allows it.",
};

/**
 * @param {string} label
 * @param {KnownTool[]} tools
 */
export const toolList = (label, tools) => make("ul", "tools", ...tools.map((tool) => row(label, tool)));

/**
 * @param {string} label
 * @param {KnownTool} tool
 */
function row(label, { review: tool, requests, rules: about }) {
  const name = `${label}/${tool.tool}`;
  const own = about.find((rule) => rule.effect === "block" && rule.glob === (requests ?? tool.tool) && !rule.conditions.length && !rule.profile);
  const blocking = own ? action("Unblock", name, () => revoke(own), "block") : action("Block", name, () => block(label, tool, requests), "block");
  const rules = about.map((rule) => make("p", TONES[rule.effect] ?? "good", ...inWords(rule)));
  return make(
    "li",
    {},
    make("h4", {}, code(tool.tool), badge(tool.class === "unknown" ? "unclassified" : tool.class)),
    make("div", "faint", ...(tool.description?.split("\n") ?? []).map((line) => make("p", {}, line))),
    requests && make("p", "faint", "Rules name its requests, as in ", code(`${label}/${requests}`), "."),
    ...(rules.length ? rules : [make("p", "faint", "No rule covers it.")]),
    actions(!requests && action("Class", name, () => classify(label, tool)), blocking),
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
    await report(daemon.classify(label, tool, /** @type {Class} */ (choice.value)), `${label}/${tool.tool} is now ${choice.value}`);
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
    await report(daemon.block(label, tool), `${label}/${tool} is blocked`);
  }
}
