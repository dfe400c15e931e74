// Calls over time, as stacked bars.

/** @import { Entry } from "./daemon.js" */

import { counted, make } from "./dom.js";

const BARS = 36;
const SERIES = Object.entries({ good: "ran", bad: "refused", warn: "unanswered" });

/** @param {Entry} entry */
export function toneOf({ decision }) {
  if (!decision) return "faint";
  if (["allowed", "approved"].includes(decision)) return "good";
  return ["denied", "blocked", "hidden", "refused"].includes(decision) ? "bad" : "warn";
}

/**
 * @param {Entry[]} calls
 * @param {number} from
 * @param {number} to
 */
export function chart(calls, from, to) {
  const span = Math.max(1, to - from) / BARS;
  const bars = Array.from({ length: BARS }, () => /** @type {Entry[]} */ ([]));
  for (const call of calls) bars[Math.min(BARS - 1, Math.max(0, Math.floor((Date.parse(call.time) - from) / span)))].push(call);
  const tallest = Math.max(1, ...bars.map((bar) => bar.length));
  /** @type {(some: Entry[], tone: string) => number} */
  const count = (some, tone) => some.filter((call) => toneOf(call) === tone).length;
  /** @param {number} time */
  const moment = (time) => new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

  const columns = bars.map((bar, index) => {
    const parts = SERIES.filter(([tone]) => count(bar, tone)).map(([tone]) => {
      const part = make("span", tone);
      part.style.height = `${(100 * count(bar, tone)) / tallest}%`;
      return part;
    });
    return make("div", { title: `${moment(from + index * span)}: ${counted(bar.length, "call")}` }, ...parts);
  });
  const legend = SERIES.map(([tone, word]) => make("span", tone, `■ ${count(calls, tone).toLocaleString()} ${word}`));
  return make(
    "figure",
    "chart card",
    make("figcaption", {}, make("strong", {}, counted(calls.length, "call")), ...legend),
    make("div", { className: "bars", role: "img", ariaLabel: "Calls over time" }, ...columns),
    make("div", "axis faint", make("span", {}, moment(from)), make("span", {}, "now")),
  );
}
