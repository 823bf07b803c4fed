/** Bringing timestamped frames to a fixed rate. */

import { InputError } from "./errors.js";

/**
 * Tick n shows the last frame that came before `origin + (n + 1/2) / fps`.
 * @template T
 */
export class Resampler {
  #fps;
  #longestGap;
  #origin = 0;
  #ticks = 0;
  #time = -Infinity;
  /** @type {T | undefined} */
  #held;

  /** @param {number} fps @param {number} longestGap in seconds */
  constructor(fps, longestGap) {
    this.#fps = fps;
    this.#longestGap = longestGap;
  }

  /** Takes a frame, and returns what the ticks before it show. @param {number} time @param {T} frame */
  push(time, frame) {
    if (!Number.isFinite(time) || time < this.#time) {
      throw new InputError(`Frame times must not go back, but ${time} follows ${this.#time}.`);
    }
    if (!this.#held) {
      this.#origin = time;
    } else if (time - this.#time > this.#longestGap) {
      throw new InputError(`A gap between frames is over the limit of ${this.#longestGap} s.`);
    }
    const shown = this.#until(time);
    this.#time = time;
    this.#held = frame;
    return shown;
  }

  /** What the remaining ticks show. By default the last frame lasts one tick. */
  finish(end = this.#time + 1 / this.#fps) {
    const shown = this.#until(end);
    return this.#held && !this.#ticks ? [this.#held] : shown;
  }

  /** @param {number} time @returns {T[]} */
  #until(time) {
    if (!this.#held) return [];
    const ticks = Math.floor((time - this.#origin) * this.#fps + 0.5 + 1e-6);
    const count = Math.max(0, ticks - this.#ticks);
    this.#ticks += count;
    return Array(count).fill(this.#held);
  }
}
