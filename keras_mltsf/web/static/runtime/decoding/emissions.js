/** What searches emit, the greedy search, and a gloss's start, end and confidence. */

import { argmax, round } from "../numbers.js";

/**
 * @typedef {{label: number, first: number, last: number, confidence: number}} Emission
 *   A run of steps, `first` to `last` inclusive, on which the path shows one class.
 * @typedef {{gloss: string, start: number, end: number, confidence: number}} Gloss
 * @typedef {{push(row: Float32Array): Emission[], flush(): Emission[], settled: number}} Search
 *   No emission that is still to come starts before the step `settled`.
 */

export const BLANK = 0;

/** The likeliest class of each step. */
export class GreedySearch {
  settled = 0;
  #step = 0;
  /** @type {Emission | null} */
  #open = null;

  /** @param {Float32Array} row */
  push(row) {
    const label = argmax(row);
    const done = this.#open?.label === label ? [] : this.flush();
    const step = this.#step++;
    if (label !== BLANK) this.#open = extended(this.#open ?? begun(label, step), step, row[label]);
    this.settled = this.#open?.first ?? this.#step;
    return done;
  }

  flush() {
    const done = this.#open ? [this.#open] : [];
    this.#open = null;
    return done;
  }
}

/** @param {number} label @param {number} step @returns {Emission} */
export function begun(label, step) {
  return { label, first: step, last: step, confidence: 0 };
}

/** @param {Emission} run @param {number} step @param {number} logProb */
export function extended(run, step, logProb) {
  const confidence = Math.max(run.confidence, Math.min(1, Math.exp(logProb)));
  return { ...run, last: step, confidence };
}

/** @param {Emission} run @param {number} step before which it may not lie */
export function delayed(run, step) {
  return { ...run, first: Math.max(run.first, step), last: Math.max(run.last, step) };
}

/** Gives emissions their times. A gloss is final once the next starts or is out of reach. */
export class Timeline {
  /** The time of the first step. */
  origin = 0;
  #glosses;
  #stepSeconds;
  #reach;
  #merge;
  /** @type {Emission | null} */
  #waiting = null;
  #lastLabel = BLANK;
  #start = 0;

  /**
   * @param {string[]} glosses @param {number} stepSeconds @param {number} reachSeconds
   * @param {boolean} mergeRepeats
   */
  constructor(glosses, stepSeconds, reachSeconds, mergeRepeats) {
    this.#glosses = glosses;
    this.#stepSeconds = stepSeconds;
    this.#reach = reachSeconds / stepSeconds;
    this.#merge = mergeRepeats;
  }

  /** @param {Emission[]} emissions @param {number} settled */
  push(emissions, settled) {
    const done = [];
    for (const run of emissions) {
      done.push(...this.#releaseBefore(run.first));
      const old = this.#waiting;
      if (this.#merge && run.label === this.#lastLabel) {
        const confidence = Math.max(old?.confidence ?? 0, run.confidence);
        this.#waiting = old && { ...old, last: run.last, confidence };
        continue;
      }
      const start = old ? (old.last + 1 + run.first) / 2 : Math.max(0, run.first - this.#reach);
      done.push(...this.#release(start));
      this.#waiting = run;
      this.#start = start;
      this.#lastLabel = run.label;
    }
    return [...done, ...this.#releaseBefore(settled)];
  }

  /** Ends a stream that lasted so many seconds. @param {Emission[]} emissions @param {number} seconds */
  flush(emissions, seconds) {
    const done = this.push(emissions, 0);
    const end = (this.#waiting?.last ?? 0) + 1 + this.#reach;
    return [...done, ...this.#release(Math.min(end, seconds / this.#stepSeconds))];
  }

  /** @param {number} step at which the next gloss starts at the earliest */
  #releaseBefore(step) {
    const run = this.#waiting;
    if (!run || step - run.last - 1 < 2 * this.#reach) return [];
    return this.#release(run.last + 1 + this.#reach);
  }

  /** @param {number} last @returns {Gloss[]} */
  #release(last) {
    const run = this.#waiting;
    this.#waiting = null;
    if (!run) return [];
    const [start, end] = [this.#start, last].map((step) =>
      round(this.origin + step * this.#stepSeconds, 3),
    );
    return [
      { gloss: this.#glosses[run.label - 1], start, end, confidence: round(run.confidence, 4) },
    ];
  }
}
