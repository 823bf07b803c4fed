/** One recording of a sign, which starts and ends by itself. */

import { joined } from "../runtime/numbers.js";

/** @import {Sight} from "../runtime/session.js" */

// In seconds:
const LONGEST_WAIT = 5;
const LONGEST_SIGN = 8;
const LEAD = 0.3;
const REST = 0.7;

export class Take {
  /** @type {Sight[]} */
  #sights = [];
  #first = -1;
  #last = -1;
  #fps;

  /** @param {number} fps */
  constructor(fps) {
    this.#fps = fps;
  }

  get hasBegun() {
    return this.#first >= 0;
  }

  /** Once the hands are down again, or have not come up, or have stayed up too long. */
  get isOver() {
    /** @param {number} tick */
    const since = (tick) => (this.#sights.length - 1 - tick) / this.#fps;
    if (!this.hasBegun) return since(0) >= LONGEST_WAIT;
    return since(this.#last) >= REST || since(this.#first) >= LONGEST_SIGN;
  }

  /** @param {Sight} sight */
  push(sight) {
    if (sight.raised) this.#last = this.#sights.length;
    if (!this.hasBegun) this.#first = this.#last;
    this.#sights.push(sight);
  }

  /** From just before the hands came up. Ticks that a slow device skipped are filled in. */
  landmarks() {
    const sights = this.#sights;
    const rows = sights.map(({ landmarks }) => landmarks ?? new Float32Array());
    let before = 0;
    for (const [after, { skipped }] of sights.entries()) {
      if (skipped) continue;
      for (let tick = before + 1; tick < after; tick++) {
        const share = (tick - before) / (after - before);
        rows[tick] = rows[before].map(
          (value, n) => value + share * (rows[after][n] - value) || value,
        );
      }
      before = after;
    }
    return joined(rows.slice(Math.max(0, this.#first - Math.round(LEAD * this.#fps))));
  }
}
