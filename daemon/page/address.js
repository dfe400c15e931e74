// A view's filters live in the address, so that a reload or a link keeps them.

/** @typedef {HTMLInputElement | HTMLSelectElement} Control */

import { option } from "./dom.js";

export const viewInAddress = () => location.hash.split("?")[0];

export const filtersInAddress = () => new URLSearchParams(location.hash.slice(viewInAddress().length));

/**
 * Sets the controls, and gives the values that were left out.
 * @param {Control[]} controls
 * @param {Record<string, string>} usual
 * @param {HTMLSelectElement[]} closed The lists that already have every choice that there is.
 */
export function readAddress(controls, usual, closed = []) {
  const filters = filtersInAddress();
  /** @type {[Control, string][]} */
  const unknown = [];
  for (const control of controls) {
    const value = filters.get(control.name) ?? usual[control.name] ?? "";
    if (control instanceof HTMLSelectElement && !closed.includes(control)) addChoices(control, [value]);
    control.value = value;
    if (control instanceof HTMLSelectElement && control.selectedIndex < 0) {
      unknown.push([control, value]);
      control.value = usual[control.name] ?? "";
    }
  }
  return unknown;
}

/** @param {Control[]} controls */
export function writeAddress(controls) {
  const filters = new URLSearchParams(controls.filter(({ value }) => value).map(({ name, value }) => [name, value]));
  history.replaceState(null, "", `${viewInAddress()}?${filters}`);
}

/**
 * Adds the choices that a list lacks. None is taken away under the person.
 * @param {HTMLSelectElement} list
 * @param {(string | null)[]} values
 * @param {string} [label] What a new choice reads as, if not as its value.
 */
export function addChoices(list, values, label) {
  const known = new Set([...list.options].map(({ value }) => value));
  for (const value of new Set(values)) if (value && !known.has(value)) list.append(option(value, label ?? value));
}

/** @type {(filters: Record<string, string | null>) => string} */
export const activityLink = (filters) =>
  `#/activity?${new URLSearchParams(Object.entries(filters).flatMap(([name, value]) => (value ? [[name, value]] : [])))}`;

// A new link opens a new tab, and may have the browser clear its storage first. A cookie outlasts both.
// Every port of the host can read it, so nothing secret may go this way.
const WANTED = "gatepost_address";
const WANTED_FOR_SECONDS = 3600;

/** @type {(hash: string, seconds: number) => void} */
const setWanted = (hash, seconds) => void (document.cookie = `${WANTED}=${hash.replaceAll(";", "%3B")}; max-age=${seconds}; samesite=strict`);

/** Keeps the address of a tab that cannot get in, for the next link to lead to. */
export function keepAddress() {
  if (location.hash.startsWith("#/")) setWanted(location.hash, WANTED_FOR_SECONDS);
}

/** Gives the kept address once, if it is recent. */
export function takeKeptAddress() {
  const kept = new RegExp(`(?:^|; )${WANTED}=([^;]*)`).exec(document.cookie)?.[1] ?? "";
  setWanted("", 0);
  return kept.startsWith("#/") ? kept : "";
}
