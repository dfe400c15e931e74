// The connected agents.

/** @import { OpenSession, RunningCall } from "./api.js" */

import { activityLink } from "./address.js";
import * as daemon from "./daemon.js";
import { action, actions, badge, counted, empty, entries, make, moment, redraw, toastOutcome } from "./dom.js";
import { runs } from "./runs.js";
import { confirmStopping } from "./stopping.js";

const content = make("div", "stack");

export const agents = {
  element: make("section", "view", make("h2", {}, "Agents"), content, runs.element),
  async refresh() {
    const [{ sessions, quiet, running }] = await Promise.all([daemon.sessions(), runs.refresh()]);
    const none = empty("No agent is connected", "An agent appears here while it runs.");
    const about = make("p", "faint", "These have no connection and have asked nothing for two minutes, so their agents may have left. Their session answers still hold.");
    /** @param {OpenSession[]} some */
    const list = (some) => entries(some.map((session) => entry(session, running)), none);
    redraw(content, [sessions, quiet, running], () => [list(sessions), ...(quiet.length ? [make("h2", {}, "Quiet sessions"), about, list(quiet)] : [])]);
  },
};

/** @param {OpenSession} session */
const nameOf = ({ client }) => client ?? "an unnamed client";

/**
 * @param {OpenSession} session
 * @param {RunningCall[]} running
 */
function entry(session, running) {
  const { id, profile, client, workspace, mode, since, waiting, last_heard } = session;
  const own = running.filter((call) => call.session === id).length;
  const facts = [`profile ${profile}`, `mode ${mode}`, workspace, `since ${moment(since)}`, last_heard && `last heard ${moment(last_heard)}`];
  return make(
    "li",
    {},
    make("h3", {}, nameOf(session), waiting > 0 && badge(`${counted(waiting, "call")} waiting`, "warn"), own > 0 && badge(`${counted(own, "call")} running`, "good")),
    make("p", "faint", facts.filter(Boolean).join(" · "), " · ", make("a", { href: activityLink({ profile, client, workspace }), name: `calls ${id}` }, "its calls")),
    actions(action("End the session", `of ${nameOf(session)}`, () => end(session), id)),
  );
}

/** @param {OpenSession} session */
async function end(session) {
  const consequence =
    "Its waiting and running calls, its session answers and the servers that are its alone end. The agent is told that you ended it, and can open a new session under the same rules.";
  const words = { question: `End the session of ${nameOf(session)}?`, verb: "End it", consequence };
  if (await confirmStopping(words, (call) => call.session === session.id)) await toastOutcome(daemon.endSession(session.id), "The session has ended");
}
