// Asking before a step that stops calls under way.

/** @import { RunningCall } from "./api.js" */

import * as daemon from "./daemon.js";
import { confirm, counted, make, redraw, toastOutcome } from "./dom.js";

const MAX_NAMED = 3;
const LOOK_AGAIN_MS = 1000;

/**
 * Asks as `confirm` does, with a warning of the running calls that it keeps current.
 * @param {{ question: string, verb: string, consequence: string, fate?: string }} words
 * @param {(call: RunningCall) => boolean} isAffected
 */
export async function confirmStopping({ question, verb, consequence, fate = "A call that is stopped may already have taken effect." }, isAffected) {
  const warning = make("p", { className: "warn", role: "status" });
  async function look() {
    const calls = (await daemon.sessions()).running.filter(isAffected);
    const names = [...new Set(calls.map(({ server, tool }) => `${server}/${tool}`))];
    const named = [...names.slice(0, MAX_NAMED), ...(names.length > MAX_NAMED ? ["…"] : [])].join(", ");
    const words = calls.length > 0 && `${counted(calls.length, "call")} ${calls.length === 1 ? "is" : "are"} running now: ${named}. ${fate}`;
    redraw(warning, words, () => [words]);
  }
  await look();
  // If this fails the daemon has gone, which the page says by itself.
  const timer = setInterval(() => look().catch(() => {}), LOOK_AGAIN_MS);
  return confirm(question, verb, make("p", {}, consequence), warning).finally(() => clearInterval(timer));
}

/**
 * @param {string} label
 * @param {boolean} isApi
 */
export async function disable(label, isApi) {
  const effect = isApi
    ? { consequence: "No agent can use it until you enable it. Its rules and sign-in stay.", fate: "A request that has been sent is not called back." }
    : { consequence: "It stops with its running calls, and no agent sees its tools. Its rules and sign-in stay." };
  if (await confirmStopping({ question: `Disable ${label}?`, verb: "Disable it", ...effect }, ({ server }) => server === label)) {
    await toastOutcome(daemon.setDisabled(label, true), `${label} is disabled`);
  }
}
