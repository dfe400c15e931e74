// The dialog for a yes that goes beyond one call. Its words and its count come from the daemon, and
// follow each edit and each call that arrives.

/** @import { Approve, Offer, Preview } from "./api.js" */
/** @import { Approval } from "./daemon.js" */

import * as daemon from "./daemon.js";
import { fill, make, openDeliberately } from "./dom.js";

/** @typedef {{ answer: Approve, preview: Preview }} Yes */
/** @typedef {{ fields: HTMLElement[], read: () => Approve }} Form */

/** Longer than a double click. */
export const ARMING_MS = 600;
const RETRY_MS = 1000;

/** Brings the open dialog up to date. @type {(() => void) | undefined} */
let update;

/** The waiting calls or the rules have changed. */
export const refreshYesDialog = () => update?.();

/** @type {(answer: Approve) => Form} */
export const fixedForm = (answer) => ({ fields: [], read: () => answer });

/**
 * The conditions of an offered rule, and the ways to widen it.
 * @param {Approval} call
 * @param {Offer} offer
 * @returns {Form}
 */
export function offerForm(call, { conditions, names_workspace }) {
  const written = conditions?.join("\n") ?? "";
  const lines = make("textarea", { value: written, rows: Math.min(8, 2 + (conditions?.length ?? 0)), spellcheck: false });
  lines.setSelectionRange(written.length, written.length);
  const agents = make("input", { type: "checkbox" });
  const projects = make("input", { type: "checkbox" });
  const hasProfile = !call.is_connection || call.server === "host";
  const fields = [
    !call.is_connection && make("label", "faint", "Its conditions, one to a line. You may change them.", lines),
    hasProfile && make("label", "choice", agents, "For all agents"),
    names_workspace && make("label", "choice", projects, "In all projects, each agent in its own workspace"),
  ];
  const read = () => ({
    similar: true,
    conditions: lines.value === written ? undefined : lines.value.split("\n").filter((line) => line.trim()),
    all_agents: agents.checked,
    all_projects: projects.checked,
  });
  return { fields: fields.flatMap((field) => field || []), read };
}

/**
 * The button is on only while the dialog describes the very answer that it would send.
 * @param {Approval} call
 * @param {string} action
 * @param {Form} form
 * @returns {Promise<Yes | undefined>}
 */
export async function askForYes(call, action, { fields, read }) {
  const details = make("div", { className: "details", role: "status" });
  const dialog = openDeliberately("Working out what this allows…", action, ...fields, details);
  /** @type {Yes | undefined} */
  let shown;
  let armedAt = performance.now() + ARMING_MS;
  let isOpen = true;
  let isAsking = false;
  let isStale = false;

  /** @param {Yes} yes */
  function show(yes) {
    const { words, released, details: sentences } = yes.preview;
    // A call that has just joined the count must be in sight for a moment too.
    if (shown && released.some((id) => !shown?.preview.released.includes(id))) {
      armedAt = performance.now() + ARMING_MS;
      dialog.hold();
    }
    shown = yes;
    dialog.reword(`${words}?`);
    fill(details, ...sentences.map((sentence, at) => make("p", released.length && at === sentences.length - 1 ? "warn" : "", sentence)));
    if (JSON.stringify(yes.answer) === JSON.stringify(read())) dialog.release(armedAt - performance.now());
  }

  /** @param {Error} error */
  function showFailure(error) {
    const isRefusal = error instanceof daemon.Refusal;
    dialog.hold();
    if (isRefusal) dialog.reword("This cannot be allowed as it stands");
    else setTimeout(refresh, RETRY_MS);
    fill(details, make("p", "bad", error.message));
  }

  async function refresh() {
    isStale = true;
    if (isAsking) return;
    isAsking = true;
    while (isStale && isOpen) {
      isStale = false;
      const answer = read();
      await daemon.preview(call.id, answer).then((preview) => show({ answer, preview }), showFailure);
    }
    isAsking = false;
  }

  for (const field of fields) {
    field.oninput = () => {
      dialog.hold();
      void refresh();
    };
  }
  update = refresh;
  void refresh();
  const isConfirmed = await dialog.answer;
  isOpen = false;
  update = undefined;
  return isConfirmed ? shown : undefined;
}
