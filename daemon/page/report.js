// What each agent did in a period. The daemon makes the report, and this view only lays it out.

/** @import { Report } from "./api.js" */

import { filtersInAddress, addChoices, readAddress, writeAddress } from "./address.js";
import * as daemon from "./daemon.js";
import { action, counted, empty, hasSelectionIn, make, moment, option, redraw, toast } from "./dom.js";
import { sessionCard } from "./report-session.js";

const HOUR_MS = 3_600_000;
const PERIODS = { 1: "Last hour", 12: "Last 12 hours", 24: "Last 24 hours", 168: "Last 7 days", 720: "Last 30 days" };
/** The rows of each list, until one session is opened by itself. */
const ROWS = 8;
/** A report reads every entry of its period, so a busy log is read at most this share of the time. */
const READING_SHARE = 0.1;

const hours = make("select", { name: "hours", ariaLabel: "period" }, ...Object.entries(PERIODS).map(([value, label]) => option(value, label)));
const profile = make("select", { name: "profile", ariaLabel: "profile" }, option("", "Any profile"));
const news = action("Show what is new", "in the report", () => load(true));
const content = make("div", "stack");
/** The sessions as they were drawn, or nothing if the filters have changed since. @type {string | undefined} */
let drawn;
let latestRequest = 0;
let restUntil = 0;
let timer = 0;

export const report = {
  element: make("section", "view report", make("div", "news", make("h2", {}, "Report"), news), make("div", { className: "filters", role: "search", oninput: filter }, hours, profile), content),
  enter() {
    readAddress([hours, profile], { hours: "12" });
    news.style.visibility = "hidden";
    drawn = undefined;
  },
  refresh() {
    clearTimeout(timer);
    const rest = restUntil - performance.now();
    if (drawn === undefined || rest <= 0) return load(false);
    timer = setTimeout(() => content.isConnected && load(false).catch(complain), rest);
    return undefined;
  },
};

/** @param {Error} error */
const complain = (error) => toast(error.message, "bad");

function filter() {
  writeAddress([hours, profile]);
  load(true).catch(complain);
}

/** A link to one session keeps the start of its period, since a later one may join its calls otherwise. */
function query() {
  const address = filtersInAddress();
  const length = (Number(hours.value) > 0 ? Number(hours.value) : 12) * HOUR_MS;
  const query = new URLSearchParams({ since: address.get("since") ?? new Date(Math.max(0, Date.now() - length)).toISOString() });
  const session = address.get("session");
  if (profile.value) query.set("profile", profile.value);
  if (session) query.set("session", session);
  else query.set("rows", String(ROWS));
  return query;
}

/** The report holds still while a row is open, or while the person points at it or selects in it. */
function isBeingRead() {
  return content.matches(":has(.deeds:hover, details[open])") || hasSelectionIn(content);
}

/** @param {boolean} isAskedFor */
async function load(isAskedFor) {
  const request = ++latestRequest;
  const began = performance.now();
  const asked = query();
  const [found, status] = await Promise.all([daemon.report(asked), daemon.status()]);
  restUntil = began + (performance.now() - began) / READING_SHARE;
  if (request !== latestRequest) return;
  addChoices(profile, [...status.profiles.map(({ name }) => name), ...found.sessions.map((it) => it.profile)]);
  const state = JSON.stringify(found.sessions);
  if (isAskedFor || drawn === undefined || !isBeingRead()) {
    drawn = state;
    redraw(content, [state, location.hash], () => sessions(found, asked.has("session")));
  }
  news.style.visibility = drawn === state ? "hidden" : "";
}

/**
 * @param {Report} found
 * @param {boolean} isOneSession
 */
function sessions({ since, sessions, calls_left_out }, isOneSession) {
  const filters = { hours: hours.value, ...(profile.value && { profile: profile.value }) };
  /** @param {string} session */
  const linkTo = (session) => (isOneSession ? undefined : `#/report?${new URLSearchParams({ ...filters, session, since })}`);
  const latestFirst = [...sessions].sort((one, other) => Date.parse(other.last_call) - Date.parse(one.last_call));
  return [
    isOneSession && make("p", "faint", `One session, since ${moment(since)} · `, make("a", { href: `#/report?${new URLSearchParams(filters)}` }, "all sessions")),
    ...latestFirst.map((session) => sessionCard(session, linkTo(session.id), () => load(true))),
    sessions.length === 0 && make("div", "card", empty("No calls in this period", "What each agent has changed, and what it was refused, appears here.")),
    calls_left_out > 0 && make("p", "warn", `${counted(calls_left_out, "earlier call")} did not fit in this report. Choose a shorter period or one profile.`),
  ];
}
