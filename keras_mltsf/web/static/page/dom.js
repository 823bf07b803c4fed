/** The page's elements, and telling the user things. Users' text only ever becomes text nodes. */

import { InputError } from "../runtime/errors.js";

const NEWS_MILLISECONDS = 5000;
let newsTimer = 0;

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector @param {new () => T} [_kind] @param {ParentNode} within
 */
export function find(selector, _kind, within = document) {
  return /** @type {T} */ (within.querySelector(selector));
}

/** A copy of a template's content. @param {string} selector */
export function stamp(selector) {
  const { content } = find(selector, HTMLTemplateElement);
  return /** @type {HTMLElement} */ (content.children[0].cloneNode(true));
}

/** Leaves unchanged text alone, so that screen readers do not repeat it. @param {string} selector @param {string} text */
export function write(selector, text) {
  if (find(selector).textContent !== text) find(selector).textContent = text;
}

/** @param {string} selector of a button or a fieldset @param {boolean} enabled */
export function enable(selector, enabled) {
  find(selector).toggleAttribute("disabled", !enabled);
}

/** A gloss whose direction of writing does not affect its neighbours. @param {string} gloss */
export function isolated(gloss) {
  return Object.assign(document.createElement("bdi"), { textContent: gloss });
}

/** The same within a sentence. @param {string} text */
export function quoted(text) {
  return `“\u2068${text}\u2069”`;
}

/** @param {number} count @param {string} thing */
export function counted(count, thing) {
  return `${count} ${thing}${count === 1 ? "" : "s"}`;
}

/** News goes by itself, and a problem stays until it is closed. @param {string} text */
export function say(text, isProblem = false) {
  clearTimeout(newsTimer);
  write("#message", text);
  find("#notice").className = text && (isProblem ? "shown problem" : "shown");
  find("#dismiss").hidden = !text;
  if (text && !isProblem) newsTimer = setTimeout(say, NEWS_MILLISECONDS, "");
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof InputError ? error.message : `Something went wrong: ${error}`;
}

/** @param {unknown} error */
export function report(error) {
  say(messageOf(error), true);
}

/** Runs an action of the user's, and shows what goes wrong in it. @param {() => unknown} action */
export async function attempt(action) {
  say("");
  try {
    await action();
  } catch (error) {
    report(error);
  }
}

/** @param {string} selector @param {() => unknown} action */
export function onClick(selector, action) {
  find(selector).onclick = () => attempt(action);
}

/** @param {string} button @param {string} input @param {(files: File[]) => unknown} action */
export function onFiles(button, input, action) {
  const picker = find(input, HTMLInputElement);
  find(button).onclick = () => picker.click();
  picker.onchange = () => {
    const files = [...(picker.files ?? [])];
    picker.value = ""; // so that the same file can be chosen again
    if (files.length) attempt(() => action(files));
  };
}

/** @param {string} name @param {Blob} content */
export function saveFile(name, content) {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
