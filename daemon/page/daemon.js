// The daemon's routes, and the bearer that opens them.

/** @import * as api from "./api.js" */

/** @typedef {api.Api["routes"]} Routes */
/** @typedef {Omit<api.Approval, "arguments"> & { arguments: string }} Approval Its `arguments` are only a preview. */
/**
 * @template {string} Name
 * @typedef {Extract<api.Event, Record<Name, unknown>>[Name]} DataOf
 */
/**
 * @typedef {{ name: "snapshot", data: Omit<DataOf<"snapshot">, "approvals"> & { approvals: Approval[] } }
 *   | { name: "approval_opened", data: Approval }
 *   | { name: "approval_closed", data: DataOf<"approval_closed"> }
 *   | { name: "consent_opened", data: DataOf<"consent_opened"> }
 *   | { name: "consent_closed", data: DataOf<"consent_closed"> }
 *   | { name: "server_changed" | "slot_changed" | "activity", data: unknown }} Change
 */

// Session storage belongs to this tab and this port. A cookie would go to every port of the host.
const BEARER = "bearer";
const RETRY_PAUSES_MS = [200, 800];

/** The daemon was reached, and said no. */
export class Refusal extends Error {
  /** @type {api.ErrorCode | undefined} */
  code;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 */
async function send(method, path, body) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem(BEARER)}` };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("The daemon cannot be reached.");
  });
  if (response.ok) return response;
  /** @type {api.ErrorBody} */
  const { error } = await response.json();
  throw Object.assign(new Refusal(`${error.message}; ${error.hint}`), { code: error.code });
}

/**
 * Uses a route of the OpenAPI document. Reading changes nothing, so it is tried again if it gets no answer.
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Routes[Route]["request"]} request The parameters of its path, and its body.
 * @param {URLSearchParams} [query]
 * @returns {Promise<Routes[Route]["answer"]>}
 */
async function ask(route, request, query) {
  const { body, ...parameters } = /** @type {{ body?: object } & Record<string, string>} */ (request);
  const [method, template] = route.split(" ");
  const path = template.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(parameters[name]));
  const attempt = async () => {
    const response = await send(method, query ? `${path}?${query}` : path, body);
    return response.status === 204 ? null : response.json();
  };
  for (const pause of method === "GET" ? RETRY_PAUSES_MS : []) {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof Refusal) throw error;
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
  return attempt();
}

export const hasBearer = () => sessionStorage.getItem(BEARER) !== null;

/** @param {string} secret A link's, which this spends. */
export async function enter(secret) {
  const response = await send("POST", "/v1/bearer", { secret });
  sessionStorage.setItem(BEARER, (await response.json()).secret);
}

export const status = () => ask("GET /v1/status", {});

export const rules = () => ask("GET /v1/rules", {});

/** @param {string} id */
export const cover = (id) => ask("GET /v1/rules/{id}/cover", { id });

/** @param {string} id */
export const revoke = (id) => ask("DELETE /v1/rules/{id}", { id });

/** @param {URLSearchParams} query */
export function activity(query) {
  const zone = { time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone, utc_offset: String(-new Date().getTimezoneOffset()) };
  return ask("GET /v1/activity", {}, new URLSearchParams([...query, ...Object.entries(zone)]));
}

/** @param {URLSearchParams} query */
export const report = (query) => ask("GET /v1/report", {}, query);

/** @param {number[]} ids */
export const reportEntries = (ids) => ask("GET /v1/report/entries", {}, new URLSearchParams({ ids: ids.join(",") }));

/** @type {(id: number, body: api.NarrowRule) => Promise<unknown>} */
export const allowEntry = (id, body) => ask("POST /v1/audit/{id}/rule", { id, body });

export const runs = () => ask("GET /v1/runs", {});

export const sessions = () => ask("GET /v1/sessions", {});

/** @param {string} id */
export const endSession = (id) => ask("DELETE /v1/sessions/{id}", { id });

/** @type {(label: string, isDisabled: boolean) => Promise<unknown>} */
export const setDisabled = (label, isDisabled) => ask(`${isDisabled ? "PUT" : "DELETE"} /v1/labels/{label}/disabled`, { label });

/** @type {(label: string, verb: "check" | "restart") => Promise<api.ServerStatus>} */
export const tryServer = (label, verb) => ask(`POST /v1/labels/{label}/${verb}`, { label });

/** @param {string} label */
export const logs = (label) => ask("GET /v1/labels/{label}/logs", { label });

/** @param {string} label */
export const tools = (label) => ask("GET /v1/labels/{label}/tools", { label });

/** @type {(label: string, tool: api.ReviewedTool, given: api.Class) => Promise<unknown>} */
export const classify = (label, { tool, fingerprint }, given) =>
  ask("POST /v1/labels/{label}/classes", { label, body: { tools: [{ tool, fingerprint, class: given }] } });

/** @type {(label: string, tool: string) => Promise<unknown>} */
export const block = (label, tool) => ask("POST /v1/labels/{label}/blocks", { label, body: { tool } });

/**
 * Starts a sign-in, or runs the label's grant if that needs no person.
 * @param {string} label
 */
export async function signIn(label) {
  try {
    await ask("POST /v1/consents", { body: { label } });
  } catch (error) {
    if (!(error instanceof Refusal && error.code === "consent_not_needed")) throw error;
    await ask("POST /v1/slots/{label}/grant", { label });
  }
}

/** @param {string} id */
export const cancelConsent = (id) => ask("DELETE /v1/consents/{id}", { id });

/** @param {string} label */
export const cancelSignIn = (label) => ask("DELETE /v1/slots/{label}/consent", { label });

/** @param {string} label */
export const signOut = (label) => ask("DELETE /v1/slots/{label}", { label });

/** @param {string} id */
export const reach = (id) => ask("GET /v1/approvals/{id}/reach", { id });

/** @param {string} id */
export const layout = (id) => ask("GET /v1/approvals/{id}/layout", { id });

/** @param {string} id */
export const offer = (id) => ask("GET /v1/approvals/{id}/offer", { id });

/** @type {(id: string, body: api.Approve) => Promise<api.Preview>} */
export const preview = (id, body) => ask("POST /v1/approvals/{id}/preview", { id, body });

/** @type {(id: string, body: api.Approve) => Promise<unknown>} */
export const approve = (id, body) => ask("POST /v1/approvals/{id}/approve", { id, body });

/** @type {(id: string, body: api.Deny) => Promise<unknown>} */
export const deny = (id, body) => ask("POST /v1/approvals/{id}/deny", { id, body });

/**
 * Hands each change to `take`, until the connection ends.
 * @param {(change: Change) => void} take
 */
export async function follow(take) {
  const socket = new WebSocket(`ws://${location.host}/v1/events`, ["gatepost", sessionStorage.getItem(BEARER) ?? ""]);
  socket.onmessage = (message) => {
    const [[name, data]] = Object.entries(JSON.parse(message.data));
    take(/** @type {Change} */ ({ name, data }));
  };
  await new Promise((resolve) => (socket.onclose = resolve));
  // A WebSocket does not say why it was refused.
  await status();
}
