// Getting in, keeping in step with the daemon, and choosing the view.

import { activity } from "./activity.js";
import { keepAddress, takeKeptAddress, viewInAddress } from "./address.js";
import { agents } from "./agents.js";
import * as daemon from "./daemon.js";
import { byId, code, counted, empty, fill, make, redraw, timeLeft, toast } from "./dom.js";
import * as inbox from "./inbox.js";
import { report } from "./report.js";
import { rules } from "./rules.js";
import { isFailing, servers } from "./servers.js";
import { signIns } from "./sign-ins.js";

/** @typedef {{ element: HTMLElement, enter?: () => void, refresh: () => Promise<void> | void }} View */

const RETRY_MS = 1000;
/** Between two readings of a view, however much changes. */
const PACE_MS = 150;
/** No event says that a session has gone quiet, or that a call has begun to run. */
const AGE_MS = 3000;

/** @type {Map<string, View>} */
const views = new Map(
  Object.entries({ "#/inbox": inbox, "#/servers": servers, "#/sign-ins": signIns, "#/rules": rules, "#/activity": activity, "#/agents": agents, "#/report": report }),
);
const [main, navigation] = [byId("main"), byId("views")];
const links = [...navigation.querySelectorAll("a")];
/** @type {View | undefined} */
let current;
let isShutOut = false;

/**
 * Has the work run one at a time, so that a burst of changes costs two requests.
 * @param {() => Promise<void> | void} work
 */
function paced(work) {
  let [isRunning, isStale] = [false, false];
  return async () => {
    isStale = true;
    if (isRunning) return;
    isRunning = true;
    while (isStale) {
      isStale = false;
      await work();
      if (isStale) await new Promise((resolve) => setTimeout(resolve, PACE_MS));
    }
    isRunning = false;
  };
}

/** @type {() => Promise<void>} */
const refresh = paced(() =>
  current?.refresh()?.catch((error) => {
    toast(error.message, "bad");
    if (!(error instanceof daemon.Refusal)) setTimeout(refresh, RETRY_MS);
  }),
);

// If this fails the daemon has gone, which the page says by itself.
const refreshNotices = paced(() => showNotices().catch(() => {}));

/** What is wrong with the daemon or a server shows above every view. */
async function showNotices() {
  const status = await daemon.status();
  const { config_error, audit_error } = status.daemon;
  const failing = status.servers.filter(isFailing).length;
  Object.assign(fill(byId("failing"), String(failing)), { hidden: !failing, title: `${counted(failing, "server")} cannot be used` });
  const notices = [
    config_error && `The last good config stays in force: ${config_error.message} (${config_error.hint})`,
    audit_error && `The audit log is only in memory for now: ${audit_error.message} (${audit_error.hint})`,
  ];
  redraw(byId("notices"), notices, () => notices.map((notice) => notice && make("p", "bad", notice)));
}

function showView() {
  const hash = views.has(viewInAddress()) ? viewInAddress() : "#/inbox";
  for (const link of links) link.ariaCurrent = link.hash === hash ? "page" : null;
  current = views.get(hash);
  navigation.hidden = false;
  current?.enter?.();
  fill(main, current?.element);
  main.scrollTop = 0;
  void refresh();
}

/**
 * @param {string} title
 * @param {string} advice
 */
function shutOut(title, advice) {
  // A tab that tries again each second must not displace the address of one that the person has just opened.
  if (current || !isShutOut) keepAddress();
  isShutOut = true;
  current = undefined;
  navigation.hidden = true;
  document.title = "Gatepost";
  fill(main, empty(title, `${advice} Run `, code("gatepost ui"), " for a new link."));
}

async function follow() {
  for (;;) {
    try {
      await daemon.follow((change) => {
        inbox.follow(change);
        if (!change.name.startsWith("approval_")) void refreshNotices();
        if (!current) {
          // This tab is back in, so no link needs to lead to its address.
          takeKeptAddress();
          showView();
        } else if (current !== inbox) void refresh();
      });
    } catch (error) {
      if (error instanceof daemon.Refusal) return shutOut("This tab is signed out", "The page was closed or the daemon restarted.");
    }
    shutOut("Not connected", "The page was closed, the daemon has stopped or a tunnel is down.");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

const secretInLink = () => /^#(\w+)$/.exec(location.hash)?.[1];

async function start() {
  const secret = secretInLink();
  if (secret) {
    history.replaceState(null, "", `/${takeKeptAddress()}`);
    await daemon.enter(secret).catch(() => shutOut("This link is used up", "A link works once, within five minutes."));
  } else if (!daemon.hasBearer()) {
    shutOut("Open this page from your terminal", "Only you may answer here.");
  }
  if (daemon.hasBearer()) await follow();
}

addEventListener("hashchange", () => {
  if (secretInLink()) location.reload();
  else if (current) showView();
  else keepAddress();
});

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.closest("input, select");
  if (isTyping || document.querySelector("dialog") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (/^[1-7]$/.test(event.key)) links[Number(event.key) - 1].click();
  else if (current === inbox) inbox.takeKey(event);
});

setInterval(() => {
  for (const time of document.querySelectorAll("time.countdown")) fill(time, timeLeft(time.getAttribute("datetime") ?? ""));
}, 1000);

setInterval(() => current === agents && !document.hidden && refresh(), AGE_MS);

await start();
