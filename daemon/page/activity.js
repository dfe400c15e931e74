// The audit log: its counts, which the daemon makes of all of it, and a page of its entries at a time.

/** @import { Activity, ActivityRow, ActivityShare } from "./api.js" */

import { activityLink, filtersInAddress, offer, readAddress, writeAddress } from "./address.js";
import { chart, RESULTS, table } from "./chart.js";
import * as daemon from "./daemon.js";
import { action, byId, empty, fill, make, option, redraw, toast } from "./dom.js";
import { timelineRows } from "./timeline.js";

const HOUR_MS = 3_600_000;
const PERIODS = { 1: "Last hour", 24: "Last 24 hours", 168: "Last 7 days", 720: "Last 30 days", all: "The whole log" };

/** @type {(name: string, values?: string[]) => HTMLSelectElement} */
const select = (name, values = []) => make("select", { name, ariaLabel: name }, option("", `Any ${name}`), ...values.map((value) => option(value)));
/** @type {(name: string, placeholder: string) => HTMLInputElement} */
const input = (name, placeholder) => make("input", { type: "search", name, placeholder, ariaLabel: name, maxLength: 600 });

const hours = make("select", { name: "hours", ariaLabel: "period" }, ...Object.entries(PERIODS).map(([value, label]) => option(value, label)));
const [profile, client, workspace, server] = ["profile", "client", "workspace", "server"].map((name) => select(name));
const kind = select("kind", ["call", "sign_in", "token", "policy"]);
const filters = [input("tool", "Tool name"), select("result", Object.keys(RESULTS)), server, profile, client, workspace, kind, input("rule", "Rule id")];
const controls = [hours, ...filters];

const [figure, shares, list, foot] = [make("div"), make("div", "shares"), make("div", "card"), make("div")];
const news = action("Show new entries", "first", () => load(true));
const count = make("span", "faint");
/** What the list was drawn from, and its last row. @type {{ total: number, last?: ActivityRow } | undefined} */
let listed;
let [latestRequest, isPaged] = [0, false];

export const activity = {
  element: make(
    "section",
    "view",
    make("h2", {}, "Activity"),
    make("div", { className: "filters", role: "search", oninput: filter }, ...controls),
    figure,
    shares,
    make("div", "news", count, news),
    list,
    foot,
  ),
  enter() {
    readAddress(controls, { hours: "24" });
    listed = undefined;
  },
  refresh: () => load(false),
};

function filter() {
  writeAddress(controls);
  listed = undefined;
  load(true).catch((error) => toast(error.message, "bad"));
}

function query() {
  const query = new URLSearchParams(filters.filter(({ value }) => value.trim()).map(({ name, value }) => [name, name === "rule" ? value.trim() : value]));
  if (Number(hours.value) > 0) query.set("since", new Date(Math.max(0, Date.now() - Number(hours.value) * HOUR_MS)).toISOString());
  return query;
}

/** Whether the person may be reading the list or the tables, which then hold still. */
function isBeingRead() {
  const selection = getSelection();
  /** @param {HTMLElement} part */
  const isIn = (part) => part.matches(":hover, :focus-within") || (!selection?.isCollapsed && selection?.containsNode(part, true));
  return isPaged || byId("main").scrollTop > 0 || [list, shares, foot].some(isIn);
}

/** @param {boolean} isAskedFor */
async function load(isAskedFor) {
  const request = ++latestRequest;
  const [found, status] = await Promise.all([daemon.activity(query()), daemon.status()]);
  if (request !== latestRequest) return;
  offer(profile, [...status.profiles.map(({ name }) => name), ...found.agents.map((it) => it.profile)]);
  offer(server, [...[...status.servers, ...status.slots].map(({ label }) => label), ...found.servers.map((it) => it.server)]);
  offer(client, found.agents.map((it) => it.client));
  offer(workspace, found.workspaces.map((it) => it.workspace));
  fill(figure, chart(found));
  if (isAskedFor || !listed?.total || !isBeingRead()) draw(found);
  fill(count, `${found.total.toLocaleString()} ${found.total === 1 ? "entry" : "entries"}`);
  news.style.visibility = found.total === listed?.total ? "hidden" : "";
}

/** @param {Record<string, string | null>} more */
const narrowed = (more) => activityLink({ ...Object.fromEntries(filtersInAddress()), ...more });

/** @param {Activity} found */
function draw(found) {
  [listed, isPaged] = [{ total: found.total }, false];
  /** @param {ActivityShare} share */
  const agentOf = ({ profile, client }) => make("a", { href: narrowed({ profile, client }) }, [profile ?? "a sandboxed server", client].filter(Boolean).join(" · "));
  redraw(shares, [found.servers, found.agents, location.hash], () =>
    found.servers.length
      ? [table("Server", found.servers, ({ server }) => make("a", { href: narrowed({ server }) }, server)), table("Agent", found.agents, agentOf)]
      : [],
  );
  const timeline = make("ol", "timeline");
  fill(list, found.rows.length ? timeline : empty("Nothing matches", "Calls, sign-ins and changes of policy appear here as they happen."));
  append(timeline, found);
}

/**
 * @param {HTMLElement} timeline
 * @param {Activity} page
 */
function append(timeline, { rows, next }) {
  if (!listed) return;
  timeline.append(...timelineRows(rows, listed.last, (rule) => narrowed({ rule })));
  listed.last = rows.at(-1);
  async function earlier() {
    isPaged = true;
    const page = await daemon.activity(new URLSearchParams([...query(), ["before", String(next)]]));
    if (timeline.isConnected) append(timeline, page);
  }
  const hadFocus = foot.matches(":focus-within");
  const more = next === null ? undefined : action("Show earlier", "entries", earlier);
  fill(foot, more);
  if (hadFocus) more?.focus({ preventScroll: true });
}
