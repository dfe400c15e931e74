// The connected agents.

/** @import { OpenSession } from "./api.js" */

import { activityLink } from "./address.js";
import * as daemon from "./daemon.js";
import { action, actions, badge, confirm, counted, empty, entries, make, moment, redraw, report } from "./dom.js";
import { runs } from "./runs.js";

const content = make("div");

export const agents = {
  element: make("section", "view", make("h2", {}, "Agents"), content, runs.element),
  async refresh() {
    const [{ sessions }] = await Promise.all([daemon.sessions(), runs.refresh()]);
    redraw(content, sessions, () => [entries(sessions.map(entry), empty("No agent is connected", "An agent appears here while it runs."))]);
  },
};

/** @param {OpenSession} session */
const nameOf = ({ client }) => client ?? "an unnamed client";

/** @param {OpenSession} session */
function entry(session) {
  const { id, profile, client, workspace, mode, since, waiting } = session;
  const facts = [`profile ${profile}`, `mode ${mode}`, workspace, `since ${moment(since)}`];
  return make(
    "li",
    {},
    make("h3", {}, nameOf(session), waiting > 0 && badge(`${counted(waiting, "call")} waiting`, "warn")),
    make("p", "faint", facts.filter(Boolean).join(" · "), " · ", make("a", { href: activityLink({ profile, client, workspace }), name: `calls ${id}` }, "its calls")),
    actions(action("End the session", `of ${nameOf(session)}`, () => end(session), id)),
  );
}

/** @param {OpenSession} session */
async function end(session) {
  const consequence = make("p", {}, "Its waiting calls, its session answers and the servers that are its alone end. The agent can open a new session, under the same rules.");
  if (await confirm(`End the session of ${nameOf(session)}?`, "End it", consequence)) await report(daemon.endSession(session.id), "The session has ended");
}
