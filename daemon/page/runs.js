// The commands that `gatepost run` has started, and that have not ended.

/** @import { RunInProgress } from "./api.js" */

import * as daemon from "./daemon.js";
import { badge, entries, make, moment, redraw } from "./dom.js";

const element = make("div", "stack runs");

/** A part of another view, which has nothing in it while no run is open. */
export const runs = {
  element,
  async refresh() {
    const { runs } = await daemon.runs();
    redraw(element, runs, () => (runs.length ? [make("h2", {}, "Open runs"), entries(runs.map(entry), make("div"))] : []));
  },
};

/** @param {RunInProgress} run */
function entry({ id, command, workspace, profile, since, is_sandboxed }) {
  const facts = [`profile ${profile}`, workspace, since && `since ${moment(since)}`];
  const address = new URLSearchParams({ session: `run:${id}`, ...(since && { since }) });
  return make(
    "li",
    {},
    make("h3", {}, command ?? `run ${id}`, is_sandboxed ? badge("in a sandbox", "good") : badge("no sandbox", "warn")),
    make("p", "faint", facts.filter(Boolean).join(" · "), " · ", make("a", { href: `#/report?${address}`, name: `report ${id}` }, "its report")),
  );
}
