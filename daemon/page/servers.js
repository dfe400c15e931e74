// The servers, with their state and tools.

/** @import { Server } from "./daemon.js" */

import * as daemon from "./daemon.js";
import { badge, code, counted, empty, entries, fill, make } from "./dom.js";

/** @type {Record<string, string>} */
const TONES = { attached: "good", starting: "warn", skipped: "bad" };

const content = make("div");
/** The labels whose tools are unfolded. @type {Set<string>} */
const unfolded = new Set();
let shown = "";

export const servers = {
  element: make("section", "view", make("h2", {}, "Servers"), content),
  async refresh() {
    const all = (await daemon.status()).servers;
    if (shown === (shown = JSON.stringify(all))) return;
    const none = empty("No servers yet", "Add one with ", code("gatepost add LABEL -- COMMAND"), ", and every agent can share it.");
    fill(content, entries(all.map(entry), none));
  },
};

/** @param {Server} server */
function entry(server) {
  const { label, state, running, error } = server;
  const doing = { attached: running ? `${running} running` : "starts when called", idle: "no session has needed it yet" }[state];
  return make(
    "li",
    {},
    make("h3", {}, label, badge(state, TONES[state])),
    make("p", "faint", [server.target, doing].filter(Boolean).join(" · ")),
    error && make("p", "bad", error.message),
    error && make("p", {}, `To mend it: ${error.hint}`),
    server.tools.length > 0 && tools(server),
  );
}

/** @param {Server} server */
function tools({ label, tools: names }) {
  const list = make("ul", "tools", ...names.map((name) => make("li", {}, code(name))));
  const details = make("details", { open: unfolded.has(label) }, make("summary", {}, counted(names.length, "tool")), list);
  details.ontoggle = () => (details.open ? unfolded.add(label) : unfolded.delete(label));
  return details;
}
