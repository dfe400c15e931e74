// The servers, and the APIs that have tools: their state, and what can be done about it.

/** @import { Confinement, ServerStatus, ShadowedTool } from "./api.js" */

import * as daemon from "./daemon.js";
import { action, actions, badge, code, counted, empty, entries, factList, hasSelectionIn, make, output, redraw, toast, toastOutcome } from "./dom.js";
import { signIn } from "./sign-ins.js";
import { confirmStopping, disable } from "./stopping.js";
import { toolList } from "./tools.js";

/** @type {Partial<Record<ServerStatus["state"], [string, string]>>} */
const STATES = { attached: ["attached", "good"], starting: ["starting", "warn"], skipped: ["failing", "bad"], forbidden: ["forbidden", "bad"] };
const SIGN_IN_CODES = ["sign_in_required", "consent_required"];
const LOG_PACE_MS = 1000;

/** @param {ServerStatus} server */
export const isFailing = ({ state }) => state === "skipped";

const content = make("div");
/** The folded parts, which outlast a redraw. @type {Map<string, { details: HTMLDetailsElement, load: () => Promise<void> }>} */
const folds = new Map();

export const servers = {
  element: make("section", "view", make("h2", {}, "Servers"), content),
  async refresh() {
    const { servers: all, shadowed } = await daemon.status();
    const none = empty("No servers yet", "Add one with ", code("gatepost add LABEL -- COMMAND"), ", and every agent can share it.");
    /** @param {ServerStatus} server */
    const of = (server) => (server.state === "disabled" ? disabledEntry(server) : entry(server, shadowed.filter((it) => it.server === server.label)));
    const failingFirst = all.toSorted((one, other) => Number(isFailing(other)) - Number(isFailing(one)));
    redraw(content, [all, shadowed], () => [entries(failingFirst.map(of), none)]);
    await Promise.all([...folds.values()].filter(({ details }) => details.open && details.isConnected).map(({ load }) => load()));
  },
};

/** @param {ServerStatus} server */
function disabledEntry({ label, target }) {
  const enable = action("Enable", label, () => toastOutcome(daemon.setDisabled(label, false), `${label} is enabled`), "use");
  return make("li", {}, make("h3", {}, label, badge("disabled")), make("p", "faint", `${target} · its rules and sign-in are kept`), actions(enable));
}

/**
 * @param {ServerStatus} server
 * @param {ShadowedTool[]} shadowed
 */
function entry(server, shadowed) {
  const { label, api: isApi, state, running, error, log, confinement } = server;
  /** @type {Partial<Record<typeof state, string>>} */
  const doings = { attached: running ? `${running} running` : "starts when called", idle: "no session has needed it yet" };
  const needsSignIn = SIGN_IN_CODES.includes(error?.code ?? "");
  const rivals = Object.entries(Object.groupBy(shadowed, ({ by }) => by));
  return make(
    "li",
    {},
    make("h3", {}, label, needsSignIn ? badge("needs a sign-in", "bad") : badge(...(STATES[state] ?? ["idle", "faint"]))),
    make("p", "faint", [server.target, isApi ? "an API" : doings[state]].filter(Boolean).join(" · ")),
    error && make("p", "bad", error.message),
    log.length > 0 && output(`The last that ${label} wrote`, log),
    error && !needsSignIn && make("p", {}, `To mend it: ${error.hint}`),
    ...rivals.map(([by, lost = []]) => make("p", "warn", `Agents get the tools of ${by} with these names, and not its own: ${lost.map(({ tool }) => tool).join(", ")}`)),
    confinement && confinementFacts(confinement),
    actions(
      needsSignIn && action("Sign in", `to ${label}`, () => signIn(label)),
      !isApi && action(error ? "Try again" : "Check", label, () => tryIt(label, "check"), "check"),
      !isApi && action("Restart", label, () => restart(server)),
      action("Disable", label, () => disable(label, isApi), "use"),
    ),
    server.tools.length > 0 && fold(`tools of ${label}`, counted(server.tools.length, "tool"), () => daemon.tools(label), ({ tools }) => toolList(label, tools)),
    !isApi && fold(`log of ${label}`, "Log", () => daemon.logs(label), ({ lines }) => logOf(label, lines), LOG_PACE_MS),
  );
}

/** @type {(label: string, lines: string[]) => Node} */
function logOf(label, lines) {
  if (!lines.length) return make("p", "faint", "It has logged nothing since the daemon started.");
  const log = output(`Log of ${label}`, lines);
  // The focus goes back to the element of the same name when more lines come.
  log.setAttribute("name", `log of ${label}`);
  return log;
}

/**
 * Whether the person has scrolled back in a log or selected in it, so that it must not move.
 * @param {HTMLElement} body
 */
function isLogHeld(body) {
  const log = body.querySelector(".output");
  // A log is laid out from its end, where `scrollTop` is 0.
  return log !== null && (log.scrollTop < -1 || hasSelectionIn(log));
}

/** @param {Confinement} confinement */
function confinementFacts({ pinned, install, sandbox, workspace, allowed_hosts }) {
  const listed = (/** @type {string[]} */ items, /** @type {string} */ none) => items.join(", ") || none;
  const facts = {
    "Pinned to": pinned && (install ? `${install.package} ${install.version}` : "an install that is missing"),
    Sandbox: !sandbox && "none, so it may reach all that you may",
    Reads: sandbox && listed(sandbox.read ?? [], "only its own files"),
    Writes: sandbox && listed([...(workspace ? ["the agent's workspace"] : []), ...(sandbox.write ?? [])], "only its private home"),
    "Connects to": sandbox && listed([...(sandbox.net ?? []), ...allowed_hosts], "no host without asking"),
  };
  return factList(facts);
}

/**
 * A part that is read from the daemon only while it is open.
 * @template Data
 * @param {string} key
 * @param {string} title
 * @param {() => Promise<Data>} read
 * @param {(data: Data) => Node} draw
 * @param {number} [pace] How often to read it again, if no event tells of its changes.
 */
function fold(key, title, read, draw, pace) {
  const body = make("div");
  const details = make("details", {}, make("summary"));
  const load = () =>
    read().then(
      (data) => void (isLogHeld(body) || redraw(body, data, () => [draw(data)])),
      (error) => redraw(body, error.message, () => [make("p", "bad", error.message)]),
    );
  details.append(body);
  let timer = 0;
  async function follow() {
    if (details.open && details.isConnected && !(pace && document.hidden)) await load();
    clearTimeout(timer);
    if (details.open && pace) timer = setTimeout(follow, pace);
  }
  details.ontoggle = follow;
  const kept = folds.get(key) ?? { details, load };
  folds.set(key, kept);
  kept.details.children[0].textContent = title;
  return kept.details;
}

/**
 * @param {string} label
 * @param {"check" | "restart"} verb
 */
async function tryIt(label, verb) {
  const { error, tools } = await daemon.tryServer(label, verb);
  toast(error?.message ?? `${label} answers, with ${counted(tools.length, "tool")}`, error ? "bad" : "good");
}

/** @param {ServerStatus} server */
async function restart({ label, running }) {
  const words = { question: `Restart ${label}?`, verb: "Restart it", consequence: "Its running calls fail, and what it holds in memory is lost." };
  if (!running || (await confirmStopping(words, ({ server }) => server === label))) await tryIt(label, "restart");
}
