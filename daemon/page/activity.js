// The audit log: its counts, which the daemon makes of all of it, and a page of its entries at a time.

/** @import { Activity, ActivityShare } from "./api.js" */

import { activityLink, filtersInAddress, addChoices, readAddress, writeAddress } from "./address.js";
import { chart, RESULTS, table } from "./chart.js";
import * as daemon from "./daemon.js";
import { action, byId, empty, fill, hasSelectionIn, make, option, redraw, toast } from "./dom.js";
import { Timeline } from "./timeline.js";

const HOUR_MS = 3_600_000;
/** The most pages that one refresh reads for rows that new entries have pushed out of the first. */
const MAX_EXTRA_PAGES = 5;
/** A search reads every entry of its period, so it waits for the typing to pause. */
const TYPING_PAUSE_MS = 250;
const PERIODS = { 1: "Last hour", 24: "Last 24 hours", 168: "Last 7 days", 720: "Last 30 days", all: "The whole log" };

/** @type {(name: string, values?: string[]) => HTMLSelectElement} */
const select = (name, values = []) => make("select", { name, ariaLabel: name }, option("", `Any ${name}`), ...values.map((value) => option(value)));
/** @type {(name: string, placeholder: string) => HTMLInputElement} */
const input = (name, placeholder) => make("input", { type: "search", name, placeholder, ariaLabel: name, maxLength: 600 });

const hours = make("select", { name: "hours", ariaLabel: "period" }, ...Object.entries(PERIODS).map(([value, label]) => option(value, label)));
const [profile, client, workspace, server] = ["profile", "client", "workspace", "server"].map((name) => select(name));
const kind = select("kind", ["call", "sign_in", "token", "policy"]);
const result = select("result", Object.keys(RESULTS));
const search = input("search", "Search commands, files, hosts and reasons");
const filters = [input("tool", "Tool name"), result, server, profile, client, workspace, kind, input("rule", "Rule id")];
const controls = [search, hours, ...filters];

const figure = make("div");
const shares = make("div", "shares");
const list = make("div", "card");
const foot = make("div");
const news = action("Show new entries", "first", () => load(true));
const count = make("span", "faint");
const notice = make("p", { className: "warn", role: "status", hidden: true });
/** The list, and what it was drawn from. @type {{ timeline: Timeline, found: Activity } | undefined} */
let listed;
let latestRequest = 0;
let typingTimer = 0;
let isPaged = false;

export const activity = {
  element: make(
    "section",
    "view",
    make("h2", {}, "Activity"),
    make("div", { className: "filters", role: "search", oninput: filter }, ...controls),
    notice,
    figure,
    shares,
    make("div", "news", count, news),
    list,
    foot,
  ),
  enter() {
    const period = filtersInAddress().get("hours") ?? "";
    if (/^[1-9]\d{0,5}$/.test(period)) addChoices(hours, [period], `Last ${period} hours`);
    const unknown = readAddress(controls, { hours: "24" }, [hours, kind, result]);
    const sentences = unknown.map(([{ ariaLabel }, value]) => `There is no ${ariaLabel} “${value}”, so that filter is left out.`);
    fill(notice, sentences.join(" ")).hidden = !unknown.length;
    listed = undefined;
  },
  refresh: () => load(false),
};

/** @param {Event} event */
function filter({ target }) {
  writeAddress(controls);
  notice.hidden = true;
  listed = undefined;
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => load(true).catch((error) => toast(error.message, "bad")), target === search ? TYPING_PAUSE_MS : 0);
}

function query() {
  const set = [search, ...filters].filter(({ value }) => value.trim());
  const query = new URLSearchParams(set.map(({ name, value }) => [name, name === "rule" ? value.trim() : value]));
  if (Number(hours.value) > 0) query.set("since", new Date(Math.max(0, Date.now() - Number(hours.value) * HOUR_MS)).toISOString());
  return query;
}

/** Whether the person may be reading the list or the tables, whose rows then stay where they are. */
function isBeingRead() {
  /** @param {HTMLElement} part */
  const isIn = (part) => part.matches(":hover, :focus-within, :has([open])") || hasSelectionIn(part);
  return isPaged || byId("main").scrollTop > 0 || [list, shares, foot].some(isIn);
}

/** @param {boolean} isAskedFor */
async function load(isAskedFor) {
  const request = ++latestRequest;
  const [found, status] = await Promise.all([daemon.activity(query()).catch(unlessBadFilter), daemon.status()]);
  if (request !== latestRequest) return;
  if (!found) return drawBadFilter();
  addChoices(profile, [...status.profiles.map(({ name }) => name), ...found.agents.map((it) => it.profile)]);
  addChoices(server, [...[...status.servers, ...status.slots].map(({ label }) => label), ...found.servers.map((it) => it.server)]);
  addChoices(client, found.agents.map((it) => it.client));
  addChoices(workspace, found.workspaces.map((it) => it.workspace));
  const held = !isAskedFor && listed?.found.total && isBeingRead() ? listed : undefined;
  fill(figure, chart(found));
  drawTables(found, held?.found ?? found);
  if (!held) drawList(found);
  fill(count, `${found.total.toLocaleString()} ${found.total === 1 ? "entry" : "entries"}`);
  const hasNews = held && (found.total !== held.found.total || found.rows[0]?.entry.id !== held.found.rows[0]?.entry.id);
  news.style.visibility = hasNews ? "" : "hidden";
  if (held) await updateRows(held.timeline, found);
}

/** @param {unknown} error */
function unlessBadFilter(error) {
  if (!(error instanceof daemon.Refusal && error.code === "invalid_request")) throw error;
  return undefined;
}

/** The other filters are checked here or take any text, so only a name can be refused. */
function drawBadFilter() {
  const names = [server, profile].filter(({ value }) => value).map(({ name, value }) => `the ${name} “${value}”`);
  for (const part of [figure, count, foot]) fill(part);
  redraw(shares, null, () => []);
  news.style.visibility = "hidden";
  const clear = make("a", { href: narrowed({ server: null, profile: null }) }, "Leave it out");
  fill(list, empty("This filter cannot be used", `The address asks for ${names.join(" and ")}, but no such name is possible. `, clear));
}

/**
 * A row may have left the first page, or no longer have the result or the words that were asked for.
 * @param {Timeline} timeline
 * @param {Activity} found
 */
async function updateRows(timeline, found) {
  timeline.update(found.rows);
  let ids = timeline.unsettled().filter((id) => !found.rows.some(({ entry }) => entry.id === id));
  const wider = query();
  wider.delete("result");
  wider.delete("search");
  for (let pages = 0; ids.length && pages < MAX_EXTRA_PAGES; pages++) {
    wider.set("before", String(ids[0] + 1));
    const { rows, next } = await daemon.activity(wider);
    timeline.update(rows);
    ids = ids.filter((id) => next !== null && id < next);
  }
}

/** @param {Record<string, string | null>} more */
const narrowed = (more) => activityLink({ ...Object.fromEntries(filtersInAddress()), ...more });

/**
 * @param {ActivityShare[]} latest
 * @param {ActivityShare[]} earlier
 */
function inOrderOf(latest, earlier) {
  /** @param {ActivityShare} share */
  const key = ({ server, profile, client }) => JSON.stringify([server, profile, client]);
  const places = new Map(earlier.map((share, place) => [key(share), place]));
  /** @param {ActivityShare} share */
  const place = (share) => places.get(key(share)) ?? places.size;
  return latest.toSorted((one, other) => place(one) - place(other));
}

/**
 * @param {Activity} found
 * @param {Activity} order The rows keep its order, so that no link moves under the pointer.
 */
function drawTables(found, order) {
  const [servers, agents] = [inOrderOf(found.servers, order.servers), inOrderOf(found.agents, order.agents)];
  /** @param {ActivityShare} share */
  const serverOf = ({ server }) => make("a", { href: narrowed({ server }), name: `server ${server}` }, server === "host" ? "the agents' own tools" : server);
  /** @param {ActivityShare} share */
  const agentOf = ({ profile, client }) =>
    make("a", { href: narrowed({ profile, client }), name: `agent ${profile} ${client}` }, [profile ?? "a sandboxed server", client].filter(Boolean).join(" · "));
  const scrolled = [...shares.children].map(({ scrollTop }) => scrollTop);
  redraw(shares, [servers, agents, location.hash], () => (servers.length ? [table("Server", servers, serverOf), table("Agent", agents, agentOf)] : []));
  [...shares.children].forEach((card, index) => (card.scrollTop = scrolled[index] ?? 0));
}

/** @param {Activity} found */
function drawList(found) {
  const timeline = new Timeline();
  timeline.append(found.rows, listed?.timeline);
  listed = { timeline, found };
  isPaged = false;
  fill(list, found.rows.length ? timeline.element : empty("Nothing matches", "Calls, sign-ins and changes of policy appear here as they happen."));
  offerEarlier(timeline, found);
}

/**
 * @param {Timeline} timeline
 * @param {Activity} page
 */
function offerEarlier(timeline, { next }) {
  async function earlier() {
    isPaged = true;
    const page = await daemon.activity(new URLSearchParams([...query(), ["before", String(next)]]));
    if (!timeline.element.isConnected) return;
    timeline.append(page.rows);
    offerEarlier(timeline, page);
  }
  const hadFocus = foot.matches(":focus-within");
  const more = next === null ? undefined : action("Show earlier", "entries", earlier);
  fill(foot, more);
  if (hadFocus) more?.focus({ preventScroll: true });
}
