// Calls in numbers: over time as stacked bars, and by server or agent as tables.

/** @import { Activity, ActivityShare, CallCounts, CallResult } from "./api.js" */

import { counted, make, moment } from "./dom.js";

/** The words for what became of a call, and their colours. @type {Record<CallResult, string>} */
export const RESULTS = { ran: "good", failed: "odd", refused: "bad", unanswered: "warn", unused: "faint", unreported: "unsure" };
const SERIES = /** @type {[CallResult, string][]} */ (Object.entries(RESULTS));

/** @param {CallCounts} calls */
const totalOf = (calls) => SERIES.reduce((sum, [result]) => sum + calls[result], 0);

/** @param {Activity} activity */
export function chart({ calls, bars }) {
  const tallest = Math.max(1, ...bars.map((bar) => totalOf(bar.calls)));
  const columns = bars.map((bar) => {
    const parts = SERIES.filter(([result]) => bar.calls[result]).map(([result, tone]) => {
      const part = make("span", tone);
      part.style.height = `${(100 * bar.calls[result]) / tallest}%`;
      return part;
    });
    return make("div", { title: `${moment(bar.start)}: ${counted(totalOf(bar.calls), "call")}` }, ...parts);
  });
  const legend = SERIES.map(([result, tone]) => make("span", tone, `■ ${calls[result].toLocaleString()} ${result}`));
  return make(
    "figure",
    "chart card",
    make("figcaption", {}, make("strong", {}, counted(totalOf(calls), "call")), ...legend),
    make("div", { className: "bars", role: "img", ariaLabel: "Calls over time" }, ...columns),
    make("div", "axis faint", make("span", {}, moment(bars[0].start)), make("span", {}, "now")),
  );
}

/** @param {number} ms */
function duration(ms) {
  // Not every agent says how long its own tools took.
  if (ms === 0) return "–";
  if (ms < 1000) return `${ms} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000).toLocaleString()} min`;
}

/**
 * It has a column for each result but "ran" that some call came to.
 * @param {string} title
 * @param {ActivityShare[]} shares
 * @param {(share: ActivityShare) => Node} name
 */
export function table(title, shares, name) {
  const results = SERIES.map(([result]) => result).filter((result) => result !== "ran" && shares.some(({ calls }) => calls[result]));
  const head = make("tr", {}, ...[title, "calls", ...results, "time"].map((text) => make("th", { scope: "col" }, text)));
  const rows = shares.map((share) => {
    const counts = [totalOf(share.calls), ...results.map((result) => share.calls[result])];
    const figures = [...counts.map((count) => count.toLocaleString()), duration(share.calls.duration_ms)];
    return make("tr", {}, make("th", { scope: "row" }, name(share)), ...figures.map((figure) => make("td", {}, figure)));
  });
  return make("div", "card", make("table", { ariaLabel: `Calls by ${title.toLowerCase()}` }, make("thead", {}, head), make("tbody", {}, ...rows)));
}
