// The servers, and the APIs that have tools: their state, and what can be done about it.

/** @import { Confinement, ServerStatus, ShadowedTool } from "./api.js" */

import * as daemon from "./daemon.js";
import { action, actions, badge, code, confirm, counted, empty, entries, make, output, redraw, report, toast } from "./dom.js";
import { signIn } from "./sign-ins.js";
import { toolList } from "./tools.js";

/** @type {Partial<Record<ServerStatus["state"], [string, string]>>} */
const STATES = { attached: ["attached", "good"], starting: ["starting", "warn"], skipped: ["failing", "bad"], forbidden: ["forbidden", "bad"] };
const SIGN_IN_CODES = ["sign_in_required", "consent_required"];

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
    redraw(content, [all, shadowed], () => [entries(all.map(of), none)]);
    await Promise.all([...folds.values()].filter(({ details }) => details.open && details.isConnected).map(({ load }) => load()));
  },
};

/** @param {ServerStatus} server */
function disabledEntry({ label, target }) {
  const enable = action("Enable", label, () => report(daemon.setDisabled(label, false), `${label} is enabled`), "use");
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
    make("h3", {}, label, badge(...(STATES[state] ?? ["idle", "faint"]))),
    make("p", "faint", [server.target, isApi ? "an API" : doings[state]].filter(Boolean).join(" · ")),
    error && make("p", "bad", error.message),
    log.length > 0 && output(`The last that ${label} wrote`, log),
    error && !needsSignIn && make("p", {}, `To mend it: ${error.hint}`),
    ...rivals.map(([by, lost = []]) => make("p", "warn", `Agents get the tools of ${by} with these names, and not its own: ${lost.map(({ tool }) => tool).join(", ")}`)),
    confinement && reach(confinement),
    actions(
      needsSignIn && action("Sign in", `to ${label}`, () => signIn(label)),
      !isApi && action(error ? "Try again" : "Check", label, () => tryIt(label, "check"), "check"),
      !isApi && action("Restart", label, () => restart(server)),
      action("Disable", label, () => disable(label), "use"),
    ),
    server.tools.length > 0 && fold(`tools of ${label}`, counted(server.tools.length, "tool"), () => daemon.tools(label), ({ tools }) => toolList(label, tools)),
    !isApi && fold(`log of ${label}`, "Log", () => daemon.logs(label), ({ lines }) => (lines.length ? output(`Log of ${label}`, lines) : make("p", "faint", "It has logged nothing since the daemon started."))),
  );
}

/** @param {Confinement} confinement */
function reach({ pinned, install, sandbox, workspace, allowed_hosts }) {
  const listed = (/** @type {string[]} */ items, /** @type {string} */ none) => items.join(", ") || none;
  const facts = {
    "Pinned to": pinned && (install ? `${install.package} ${install.version}` : "an install that is missing"),
    Sandbox: !sandbox && "none, so it may reach all that you may",
    Reads: sandbox && listed(sandbox.read ?? [], "only its own files"),
    Writes: sandbox && listed([...(workspace ? ["the agent's workspace"] : []), ...(sandbox.write ?? [])], "only its private home"),
    "Connects to": sandbox && listed([...(sandbox.net ?? []), ...allowed_hosts], "no host without asking"),
  };
  return make("dl", "facts", ...Object.entries(facts).flatMap(([name, value]) => (value ? [make("dt", {}, name), make("dd", {}, value)] : [])));
}

/**
 * A part that is read from the daemon only while it is open.
 * @template Data
 * @param {string} key
 * @param {string} title
 * @param {() => Promise<Data>} read
 * @param {(data: Data) => Node} draw
 */
function fold(key, title, read, draw) {
  const [body, details] = [make("div"), make("details", {}, make("summary"))];
  const load = () =>
    read().then(
      (data) => redraw(body, data, () => [draw(data)]),
      (error) => redraw(body, error.message, () => [make("p", "bad", error.message)]),
    );
  details.append(body);
  details.ontoggle = () => details.open && load();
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
  const consequence = make("p", {}, "Its calls in flight fail, and what it holds in memory is lost.");
  if (!running || (await confirm(`Restart ${label}?`, "Restart it", consequence))) await tryIt(label, "restart");
}

/** @param {string} label */
async function disable(label) {
  if (await confirm(`Disable ${label}?`, "Disable it", make("p", {}, "It stops, and no agent sees its tools. Its rules and sign-in stay."))) {
    await report(daemon.setDisabled(label, true), `${label} is disabled`);
  }
}
