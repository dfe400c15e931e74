// Brings OpenCode's own tools to Gatepost. gatepost disconnect opencode takes this file out.

import { spawn } from "node:child_process";
import { statSync } from "node:fs";

const settings = { program: "gatepost", env: {}, answers: true, blocksFile: "" };

/** Far more than OpenCode has under way at once. */
const KEPT_CALLS = 256;
/** Well past the time after which the hook gives up a report. */
const REPORT_MS = 10_000;

/**
 * @typedef {{ tool_name: string, tool_input: unknown, tool_use_id?: string }} Call
 * @typedef {{ call?: Call, isApproved?: boolean, answering?: Promise<unknown> }} Known
 * @typedef {{ id: string, session: string, kind: string, patterns: string[], call?: string }} Question
 * @typedef {(question: Question, reply: string, message?: string) => Promise<unknown>} Replier
 */

/**
 * Runs `gatepost hook opencode`, and gives what it decided.
 * @param {object} event
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
function hook(event, signal) {
  const env = { ...process.env, ...settings.env };
  const child = spawn(settings.program, ["hook", "opencode"], { env, signal, windowsHide: true });
  let [output, errors] = ["", ""];
  child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (errors += text));
  // A hook that stops reading says why by its exit.
  child.stdin.on("error", () => {}).end(JSON.stringify(event));
  return new Promise((resolve, reject) => {
    /** @param {unknown} cause */
    const fail = (cause) => reject(new Error(`Gatepost could not judge the call: ${cause}. Ask the user to run gatepost doctor.`));
    child.on("error", fail).on("close", (code) => (code === 0 ? resolve(output) : fail(errors)));
  }).then((text) => JSON.parse(text || "{}").hookSpecificOutput);
}

/**
 * A hook that crashed or is gone refuses the call, unless there is no block that it could have applied.
 * @param {unknown} failure
 */
function failIfBlocksExist(failure) {
  if (statSync(settings.blocksFile, { throwIfNoEntry: false })?.size) throw failure;
}

/**
 * Tells the hook what became of a call. That decides nothing, so a failure must not reach OpenCode.
 * @param {object} event
 * @param {string} report
 */
function tell(event, report) {
  return hook({ ...event, hook_event_name: "PostToolUse", report }, AbortSignal.timeout(REPORT_MS)).catch(() => {});
}

/**
 * The report on a call that has given its result.
 * @param {string} tool
 * @param {{ exit?: number | null }} [metadata]
 */
function reportOf(tool, metadata) {
  if (tool !== "bash" && tool !== "shell") return "succeeded";
  // A command that goes on in the background has no status yet.
  if (metadata?.exit === undefined) return "ran";
  return metadata.exit === 0 ? "succeeded" : "failed";
}

/**
 * What both versions of OpenCode share. Its own dialog stays open beside each question.
 * @param {string} cwd
 * @param {Replier} reply
 */
function gate(cwd, reply) {
  /** @type {Map<string, Known>} */
  const calls = new Map();
  /** @type {Map<string, { event: object, asking: AbortController, known?: Known }>} */
  const questions = new Map();
  return {
    /**
     * @param {string} session_id
     * @param {string} id
     * @param {Call} call
     * @param {boolean} mayShareId Calls that a script makes may all have the script's id.
     */
    async before(session_id, id, call, mayShareId) {
      call = { ...call, tool_use_id: id };
      const decided = await hook({ hook_event_name: "PreToolUse", session_id, cwd, ...call }).catch(failIfBlocksExist);
      if (decided?.permissionDecision === "deny") throw new Error(decided.permissionDecisionReason);
      calls.set(id, calls.delete(id) && mayShareId ? {} : { call });
      if (calls.size > KEPT_CALLS) calls.delete([...calls.keys()][0]);
    },

    /** @param {Question} question */
    async asked(question) {
      const { id, session, kind, patterns } = question;
      const known = calls.get(question.call ?? "");
      // One call may need two permissions, and the person has seen all of it.
      if (known?.isApproved) return reply(question, "once");
      const call = known?.call ?? { tool_name: "permission", tool_input: { kind, patterns } };
      const reason = kind === "external_directory" ? `It reaches outside the project: ${patterns.join(", ")}` : undefined;
      const [event, asking] = [{ session_id: session, cwd, ...call, reason }, new AbortController()];
      questions.set(id, { event, asking, known });
      if (!settings.answers) return;
      const decided = await hook({ hook_event_name: "PermissionRequest", ...event }, asking.signal).catch(() => {});
      if (!questions.delete(id) || !decided) return;
      const isYes = decided.decision.behavior === "allow";
      if (known?.call) known.isApproved = isYes;
      return reply(question, isYes ? "once" : "reject", decided.decision.message);
    },

    /**
     * @param {string} id
     * @param {string} answer
     */
    async replied(id, answer) {
      const question = questions.get(id);
      if (!question) return;
      questions.delete(id);
      const answering = tell(question.event, answer === "reject" ? "declined" : "accepted");
      if (question.known) question.known.answering = answering;
      await answering;
      question.asking.abort();
    },

    /**
     * @param {string} session_id
     * @param {string} id
     * @param {Call} call
     * @param {string} report
     */
    async after(session_id, id, call, report) {
      // A no in the dialog also ends the call with an error, and must be told first.
      await calls.get(id)?.answering;
      await tell({ session_id, cwd, ...call, tool_use_id: id }, report);
    },
  };
}

/** If the inbox cannot answer, OpenCode's own dialog is still there. */
function leaveToDialog() {}

export default {
  id: "gatepost",

  /**
   * For OpenCode 1.
   * @param {any} context
   */
  async server({ client, directory }) {
    // The client's method for this cannot pass on a reason, without which a no ends the turn.
    const { before, asked, replied, after } = gate(directory, ({ id }, reply, message) =>
      client._client.post({ url: `/permission/${encodeURIComponent(id)}/reply`, body: { reply, message } }),
    );
    return {
      /** @type {(input: any, output: any) => Promise<void>} */
      "tool.execute.before": ({ tool, sessionID, callID }, { args }) =>
        before(sessionID, `${sessionID} ${callID}`, { tool_name: tool, tool_input: args }, false),
      /** @type {(input: any, output: any) => Promise<void>} */
      "tool.execute.after": ({ tool, sessionID, callID, args }, output) =>
        after(sessionID, `${sessionID} ${callID}`, { tool_name: tool, tool_input: args }, reportOf(tool, output?.metadata)),
      /** @type {(input: any) => Promise<void>} */
      event: async ({ event: { type, properties } }) => {
        // No hook runs after a tool that throws.
        if (type === "message.part.updated" && properties.part.state?.status === "error") {
          const { tool, sessionID, callID, state } = properties.part;
          after(sessionID, `${sessionID} ${callID}`, { tool_name: tool, tool_input: state.input }, "failed").catch(leaveToDialog);
        }
        if (type === "permission.replied") replied(properties.requestID, properties.reply).catch(leaveToDialog);
        if (type !== "permission.asked") return;
        const { id, sessionID: session, permission: kind, patterns, tool } = properties;
        asked({ id, session, kind, patterns, call: `${session} ${tool?.callID}` }).catch(leaveToDialog);
      },
    };
  },

  /**
   * For OpenCode 2. Version 1 calls this too, with a context that has no tools.
   * @param {any} context
   */
  async setup(context) {
    if (!context.tool) return;
    const { before, asked, replied, after } = gate(context.location.directory, ({ id, session }, decision, message) =>
      context.permission.reply({ sessionID: session, requestID: id, decision, message }),
    );
    await context.tool.hook("execute.before", (/** @type {any} */ { tool, sessionID, messageID, id, input }) =>
      before(sessionID, `${messageID} ${id}`, { tool_name: tool, tool_input: input }, true),
    );
    await context.tool.hook("execute.after", (/** @type {any} */ { tool, sessionID, messageID, id, input, status, result }) =>
      after(sessionID, `${messageID} ${id}`, { tool_name: tool, tool_input: input }, status === "error" ? "failed" : reportOf(tool, result?.metadata)),
    );
    const stop = new AbortController();
    const follow = async () => {
      for await (const { type, data, location } of context.event.subscribe({ signal: stop.signal })) {
        if (type === "permission.replied") replied(data.requestID, data.reply).catch(leaveToDialog);
        if (type !== "permission.asked" || location?.directory !== context.location.directory) continue;
        const { id, sessionID: session, action: kind, resources: patterns, source } = data;
        asked({ id, session, kind, patterns, call: `${source?.messageID} ${source?.id}` }).catch(leaveToDialog);
      }
    };
    follow().catch(leaveToDialog);
    return () => stop.abort();
  },
};
