// Building elements. A string only ever becomes a text node, so nothing can turn into markup.

/** @typedef {Node | string | false | null | undefined} Child */

const DECEPTIVE = /[\p{Cc}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\ufff9-\ufffb]/gu;
const TOAST_MS = 5000;

/**
 * Writes out the characters that could reorder or hide text.
 * @param {string} text
 */
function visible(text) {
  /** @param {string} unit */
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(DECEPTIVE, (found) => found.split("").map(escaped).join(""));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties Text stands for the class.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  return fill(element, ...children);
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => (typeof child === "string" ? visible(child) : child || [])));
  return parent;
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Draws a part again if its data has changed. The focus goes back to the control of the same name.
 * @param {Element} parent
 * @param {unknown} data
 * @param {() => Child[]} draw
 */
export function redraw(parent, data, draw) {
  const state = JSON.stringify(data);
  if (drawn.get(parent) === state) return;
  drawn.set(parent, state);
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const name = focused?.getAttribute("name");
  fill(parent, ...draw());
  const again = focused?.isConnected ? focused : name && parent.querySelector(`[name="${CSS.escape(name)}"]`);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/**
 * A button of a row. It says what it acts on to those who cannot see the row, and takes one click at a time.
 * @param {string} verb
 * @param {string} subject
 * @param {() => unknown} act
 * @param {string} name The same for the buttons that take each other's place.
 */
export function action(verb, subject, act, name = verb) {
  const button = make("button", { name: `${name} ${subject}`, ariaLabel: visible(`${verb} ${subject}`) }, verb);
  button.onclick = async () => {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    try {
      await act();
    } catch (error) {
      toast(/** @type {Error} */ (error).message, "bad");
    }
    button.ariaDisabled = null;
  };
  return button;
}

/** @param {Child[]} buttons */
export const actions = (...buttons) => make("div", "actions", ...buttons);

/** @type {(value: string, label?: string) => HTMLOptionElement} */
export const option = (value, label = value.replace("_", "-")) => make("option", { value }, label);

/** @param {string} time */
export const moment = (time) => new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/**
 * Lines that a server wrote, which scroll by themselves.
 * @param {string} title
 * @param {string[]} lines
 */
export const output = (title, lines) =>
  make("div", { className: "output", tabIndex: 0, role: "group", ariaLabel: title }, make("div", {}, ...lines.map((line) => make("pre", {}, line))));

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} text */
export const code = (text) => make("code", {}, text);

/**
 * @param {string} word
 * @param {string} tone
 */
export const badge = (word, tone = "faint") => make("span", `badge ${tone}`, word.replaceAll("_", " "));

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export const empty = (title, ...advice) => make("div", "empty", make("h2", {}, title), make("p", {}, ...advice));

/**
 * A list of entries, or what to say when there are none.
 * @param {HTMLElement[]} rows
 * @param {HTMLElement} otherwise
 */
export const entries = (rows, otherwise) => make("div", "card", rows.length ? make("ul", "entries", ...rows) : otherwise);

/**
 * Names with their values, leaving out those that have none.
 * @param {Record<string, Child>} facts
 */
export const factList = (facts) => make("dl", "facts", ...Object.entries(facts).flatMap(([name, value]) => (value ? [make("dt", {}, name), make("dd", {}, value)] : [])));

/** @param {Node} part */
export function hasSelectionIn(part) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(part, true);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} deadline */
export function timeLeft(deadline) {
  const seconds = Math.max(0, Math.floor((Date.parse(deadline) - Date.now()) / 1000));
  if (seconds < 120) return `${seconds} s left`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min left`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h left`;
  return `${Math.round(seconds / 86_400)} days left`;
}

/**
 * The time left, which the page keeps current.
 * @param {string} deadline
 */
export const countdown = (deadline) => make("time", { className: "countdown faint", dateTime: deadline }, timeLeft(deadline));

let toastTimer = 0;

/**
 * @param {string} message
 * @param {"good" | "bad"} tone
 */
export function toast(message, tone) {
  const element = fill(byId("toast"), message);
  element.className = tone;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), TOAST_MS);
}

/**
 * Says how a request went, and whether it went well.
 * @param {Promise<unknown>} request
 * @param {string} done
 */
export async function toastOutcome(request, done) {
  try {
    await request;
    toast(done, "good");
    return true;
  } catch (error) {
    toast(/** @type {Error} */ (error).message, "bad");
    return false;
  }
}

/**
 * Asks in a dialog, which names its subject and stays put whatever changes behind it.
 * @param {string} question
 * @param {string} action
 * @param {Child[]} content
 * @returns {Promise<boolean>}
 */
export function confirm(question, action, ...content) {
  const cancel = make("button", { type: /** @type {const} */ ("button"), onclick: () => dialog.close() }, "Cancel");
  const buttons = make("div", "buttons", make("button", "bad", action), cancel);
  const form = make("form", {}, make("h2", {}, question), ...content, buttons);
  const dialog = make("dialog", { className: "card", ariaLabel: visible(question) }, form);
  form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close(action);
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === action);
    };
  });
}

/**
 * Says something that must not pass like a toast.
 * @param {string} title
 * @param {Child[]} content
 */
export function tell(title, ...content) {
  const closed = confirm(title, "Close", ...content);
  const [close, cancel] = /** @type {HTMLDialogElement} */ (document.querySelector("dialog:last-of-type")).querySelectorAll("button");
  close.className = "";
  cancel.remove();
  return closed;
}

/** Closes the open dialog as Cancel does. */
export const closeDialog = () => document.querySelector("dialog")?.close();

/**
 * A dialog for a step that words typed by mistake must not take, so a letter outside its fields
 * closes it. Its button is off until it is released. The focus waits on the heading meanwhile, where
 * an early Enter or Space does nothing, and Tab leads from either to the first field.
 * @param {string} question
 * @param {string} action
 * @param {Child[]} content
 */
export function openDeliberately(question, action, ...content) {
  const answer = confirm(question, action, ...content);
  const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog:last-of-type"));
  const heading = /** @type {HTMLElement} */ (dialog.querySelector("h2"));
  const [submit, cancel] = /** @type {NodeListOf<HTMLButtonElement>} */ (dialog.querySelectorAll(".buttons button"));
  let timer = 0;
  dialog.classList.add("deliberate");
  submit.className = "";
  submit.before(cancel);
  heading.tabIndex = -1;
  dialog.onkeydown = (event) => {
    const isInText = event.target instanceof HTMLTextAreaElement;
    const isChord = event.ctrlKey || event.metaKey;
    if (event.key === "Tab" && !event.shiftKey && event.target === submit) {
      /** @type {HTMLElement} */ (dialog.querySelector("textarea, input, button")).focus();
    } else if (event.key === "Enter" && (event.target === heading || (isInText && isChord))) {
      submit.click();
    } else if (event.key.length === 1 && event.key !== " " && !isInText && !isChord) {
      dialog.close();
    } else if (!event.repeat || isInText || (event.key !== "Enter" && event.key !== " ")) {
      return;
    }
    event.preventDefault();
  };
  function hold() {
    clearTimeout(timer);
    if (document.activeElement === submit) heading.focus();
    submit.disabled = true;
  }
  /** @param {number} delay */
  function release(delay) {
    clearTimeout(timer);
    timer = setTimeout(() => {
      submit.disabled = false;
      if (document.activeElement === heading) submit.focus();
    }, delay);
  }
  /** @param {string} words */
  function reword(words) {
    fill(heading, words);
    dialog.ariaLabel = visible(words);
  }
  heading.focus();
  hold();
  return { answer, hold, release, reword };
}

/**
 * The same for a question that does not change. Its button comes on after a moment.
 * @param {string} question
 * @param {string} action
 * @param {number} delay
 * @param {Child[]} content
 */
export function confirmDeliberately(question, action, delay, ...content) {
  const { answer, release } = openDeliberately(question, action, ...content);
  release(delay);
  return answer;
}
