/** The user's signs: kept in storage, known to the recogniser, and changed with undo. */

import { InputError } from "../runtime/errors.js";
import { joined, rowsOf } from "../runtime/numbers.js";
import { Resampler } from "../runtime/timing.js";
import { ROW_VALUES } from "../runtime/tracking/layout.js";
import { counted, quoted } from "./dom.js";
import { NO_SIGN } from "./glosses.js";
import { readExamples, writeExamples } from "./storage.js";

/** @import {Example} from "./storage.js" */
/** @typedef {{put: Example[], remove: string[]}} Change */

export const MOST_EXAMPLES = 1000;
export const MOST_SECONDS = 60;

/** @param {string} gloss @param {Float32Array} landmarks @param {number} fps @returns {Example} */
export function newExample(gloss, landmarks, fps) {
  return { id: crypto.randomUUID(), gloss, landmarks, fps, time: Date.now() };
}

export class Library {
  onChange = () => {};
  /** Oldest first. @type {Example[]} */
  examples = [];
  /** Why the last changes are only in memory, if they are. */
  unsaved = "";
  /** @type {Example[]} */
  #stored = [];
  /** What undoes each change. @type {(Change & {name: string})[]} */
  #history = [];
  #recognizer;

  /** @param {import("../runtime/worker-recognizer.js").WorkerRecognizer} recognizer */
  constructor(recognizer) {
    this.#recognizer = recognizer;
  }

  /** What `undo` would undo, or nothing. */
  get lastChange() {
    return this.#history.at(-1)?.name;
  }

  /** Takes up what is stored, which another tab may have changed. */
  async refresh() {
    if (this.unsaved) return;
    const stored = await readExamples().catch(() => {
      throw new InputError(
        "This browser’s storage cannot be opened, so earlier signs are not loaded.",
      );
    });
    /** @param {Example[]} examples */
    const key = (examples) =>
      examples
        .map(({ id, gloss }) => id + gloss)
        .sort()
        .join("\n");
    if (key(stored) === key(this.#stored)) return;
    this.#stored = this.examples = stored.sort((a, b) => a.time - b.time);
    this.onChange();
    await this.teach();
  }

  /** Tells the recogniser of all examples and these. Refuses any that are of no use. @param {Example[]} more */
  async teach(more = []) {
    if (more.length && this.examples.length + more.length > MOST_EXAMPLES) {
      throw new InputError(
        `The page holds at most ${MOST_EXAMPLES} examples. For more, use mltsf teach.`,
      );
    }
    const { fps } = this.#recognizer.about.preprocessing;
    const takes = [...this.examples, ...more].map((example) => ({
      id: example.id,
      gloss: example.gloss === NO_SIGN ? "" : example.gloss,
      landmarks: atRate(example, fps),
    }));
    await this.#recognizer.teach(takes);
  }

  /** Returns how many of them were new. @param {Example[]} examples */
  async add(examples) {
    const put = examples.filter((example) => !this.examples.some((own) => areSame(own, example)));
    await this.teach(put);
    const what = put.length === 1 ? quoted(put[0].gloss) : counted(put.length, "example");
    if (put.length) await this.#change(`adding ${what}`, { put, remove: [] });
    return put.length;
  }

  /** A name that is in use joins the two signs. @param {string} gloss @param {string} name */
  rename(gloss, name) {
    const put = this.#of(gloss).map((example) => ({ ...example, gloss: name }));
    return this.#change(`renaming ${quoted(gloss)}`, { put, remove: [] });
  }

  /** @param {string} gloss */
  delete(gloss) {
    return this.#change(`deleting ${quoted(gloss)}`, {
      put: [],
      remove: this.#of(gloss).map(({ id }) => id),
    });
  }

  async undo() {
    const change = this.#history.pop();
    if (change) await this.#apply(change);
  }

  /** @param {string} gloss */
  #of(gloss) {
    return this.examples.filter((example) => example.gloss === gloss);
  }

  /** @param {string} name @param {Change} change */
  #change(name, change) {
    const ids = [...change.remove, ...change.put.map(({ id }) => id)];
    this.#history.push({
      name,
      remove: ids,
      put: this.examples.filter(({ id }) => ids.includes(id)),
    });
    return this.#apply(change);
  }

  /** @param {Change} change */
  async #apply({ put, remove }) {
    const gone = new Set([...remove, ...put.map(({ id }) => id)]);
    this.examples = [...this.examples.filter(({ id }) => !gone.has(id)), ...put].sort(
      (a, b) => a.time - b.time,
    );
    await this.#save();
    this.onChange();
    await this.teach();
  }

  /** Writes only this tab's changes, and with them any that could not be written before. */
  async #save() {
    const { examples } = this;
    const ids = new Set(examples.map(({ id }) => id));
    try {
      await writeExamples(
        examples.filter((example) => !this.#stored.includes(example)),
        this.#stored.map(({ id }) => id).filter((id) => !ids.has(id)),
      );
      this.#stored = examples;
      this.unsaved = "";
    } catch (error) {
      const isFull = error instanceof Error && error.name === "QuotaExceededError";
      this.unsaved = `This browser’s storage is ${isFull ? "full" : "not available"}.`;
    }
  }
}

/** @param {Example} one @param {Example} other */
function areSame(one, other) {
  const alike = one.gloss === other.gloss && one.landmarks.length === other.landmarks.length;
  return alike && one.landmarks.every((value, n) => Object.is(value, other.landmarks[n]));
}

/** @param {Example} example @param {number} rate */
function atRate({ landmarks, fps }, rate) {
  if (fps === rate) return landmarks;
  /** @type {Resampler<Float32Array>} */
  const resampler = new Resampler(rate, Infinity);
  const rows = rowsOf(landmarks, ROW_VALUES);
  return joined([
    ...rows.flatMap((row, n) => resampler.push(n / fps, row)),
    ...resampler.finish(rows.length / fps),
  ]);
}
