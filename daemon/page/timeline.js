// Entries of the audit log as a list, under the headings of their days.

/** @import { ActivityRow } from "./api.js" */

import { make } from "./dom.js";
import { entryRow } from "./entry.js";

/** @param {ActivityRow} logged */
const dayOf = (logged) => new Date(logged.entry.time).toLocaleDateString([], { dateStyle: "full" });

/** @param {ActivityRow} logged */
const mayChange = ({ result, entry }) => result === "unanswered" || result === "unreported" || (result === "ran" && !entry.outcome);

export class Timeline {
  element = make("ol", "timeline");
  /** By the ids of their entries, newest first. @type {Map<number, ReturnType<typeof entryRow>>} */
  #rows = new Map();
  #lastDay = "";

  /**
   * @param {ActivityRow[]} rows
   * @param {Timeline} [replaced] Its rows are taken over, so that one that is open stays so.
   */
  append(rows, replaced) {
    for (const logged of rows) {
      const day = dayOf(logged);
      if (day !== this.#lastDay) this.element.append(make("li", "day", day));
      this.#lastDay = day;
      const row = (replaced && replaced.#rows.get(logged.entry.id)) ?? entryRow(logged);
      row.update(logged);
      this.#rows.set(logged.entry.id, row);
      this.element.append(row.element);
    }
  }

  /**
   * Brings those of these entries up to date that are listed. No row comes, goes or moves.
   * @param {ActivityRow[]} rows
   */
  update(rows) {
    for (const logged of rows) this.#rows.get(logged.entry.id)?.update(logged);
  }

  /** The ids of the listed calls whose end is still to come, newest first. */
  unsettled() {
    return [...this.#rows].filter(([, row]) => mayChange(row.logged)).map(([id]) => id);
  }
}
