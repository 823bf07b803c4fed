/** Viterbi's search over signs that are chains of states, with a filler between them. */

import { logAdd, max, sum } from "../numbers.js";
import { BLANK, delayed } from "./emissions.js";

/** @import {Emission} from "./emissions.js" */
/** @typedef {{label: number, length: number, penalty: number}} Chain */

/** Each step has a row of scores: the filler's, then each state's. */
export class ChainSearch {
  settled = 0;
  #chains;
  #moves;
  #beam;
  #patience;
  #classes;
  /** Counted from the score of the best path outside the chains. */
  #scores;
  #entered;
  #peaks;
  /**
   * For each step at which a live path entered its chain: the signs before, not yet final.
   * @type {Map<number, Emission[]>}
   */
  #pasts = new Map([[0, []]]);
  #step = 0;
  #earliest = 0;

  /**
   * @param {Chain[]} chains
   * @param {{stay: number, skip: number}} costs of a step in one state, and of a state passed over
   * @param {number} patience steps after which the best path's gloss becomes final
   * @param {import("../build.js").Constants} constants
   */
  constructor(chains, { stay, skip }, patience, { longest_jump, beam_penalties }) {
    const states = sum(chains.map((chain) => chain.length));
    this.#chains = chains;
    this.#moves = { stay, skip, longest: longest_jump };
    this.#beam = beam_penalties * max(chains.map((chain) => chain.penalty));
    this.#patience = patience;
    this.#classes = 1 + max([BLANK, ...chains.map((chain) => chain.label)]);
    this.#scores = new Float32Array(states).fill(-Infinity);
    this.#entered = new Int32Array(states);
    this.#peaks = new Float32Array(states);
  }

  /** A row of scores as each class's log-probability, from its best state. @param {Float32Array} row */
  logProbs(row) {
    const best = new Float32Array(this.#classes).fill(-Infinity);
    best[BLANK] = row[0];
    let start = 1;
    for (const { label, length } of this.#chains) {
      for (const end = start + length; start < end; start++) {
        if (row[start] > best[label]) best[label] = row[start];
      }
    }
    const total = best.reduce(logAdd);
    return best.map((value) => value - total);
  }

  /** @param {Float32Array} row */
  push(row) {
    const { end, label } = this.#advance(row, this.logProbs(row).map(Math.exp));
    const scores = this.#scores;
    const gain = this.#chains.length ? Math.max(scores[end], 0) : 0;
    let past = this.#past(gain ? this.#entered[end] : this.#step);
    if (gain && label !== BLANK) {
      const first = this.#entered[end];
      past = [...past, { label, first, last: this.#step, confidence: this.#peaks[end] }];
    }
    const least = Math.max(max(scores) - gain - this.#beam, -this.#beam / 2);
    for (let state = 0; state < scores.length; state++) {
      scores[state] = scores[state] - gain < least ? -Infinity : scores[state] - gain;
    }
    this.#pasts.set(++this.#step, past);
    return this.#commit();
  }

  flush() {
    return this.#past(this.#step).map((run) => this.#released(run));
  }

  /** @param {number} step */
  #past(step) {
    return this.#pasts.get(step) ?? [];
  }

  /**
   * Moves each state's best path on, and returns the best of the chains' last states.
   * @param {Float32Array} row @param {Float32Array} shares each class's probability
   */
  #advance(row, shares) {
    const { stay, skip, longest } = this.#moves;
    const [scores, entered, peaks] = [this.#scores, this.#entered, this.#peaks];
    let leader = { end: -1, label: BLANK };
    let start = 0;
    for (const { label, length, penalty } of this.#chains) {
      for (let place = length - 1; place >= 0; place--) {
        // Backwards, so that the states before still hold the last step's paths.
        const state = start + place;
        let source = state;
        let best = scores[state] - stay;
        for (let jump = 1; jump <= Math.min(longest, place); jump++) {
          const offer = scores[state - jump] - skip * (jump - 1);
          if (offer > best) {
            best = offer;
            source = state - jump;
          }
        }
        const enters = place < longest && -(penalty + skip * place) > best;
        scores[state] = (enters ? -(penalty + skip * place) : best) + (row[state + 1] - row[0]);
        entered[state] = enters ? this.#step : entered[source];
        peaks[state] = Math.max(enters ? 0 : peaks[source], shares[label]);
      }
      start += length;
      if (leader.end < 0 || scores[start - 1] > scores[leader.end])
        leader = { end: start - 1, label };
    }
    return leader;
  }

  /** Hands out leading glosses on which all agree, or for which patience has run out. */
  #commit() {
    const done = [];
    while (true) {
      const live = new Set(this.#entered.filter((_, state) => this.#scores[state] > -Infinity));
      const pasts = [...live.add(this.#step)].map((step) => ({ step, past: this.#past(step) }));
      this.#pasts = new Map(pasts.map(({ step, past }) => [step, past]));
      this.settled = Math.min(...pasts.map(({ step, past }) => past[0]?.first ?? step));
      const [best] = this.#past(this.#step);
      if (!best) return done;
      const rivals = new Set(
        pasts.filter(({ past }) => past[0]?.label !== best.label).map(({ step }) => step),
      );
      if (rivals.size && best.last >= this.#step - this.#patience) return done;
      done.push(this.#released(best));
      this.#scores = this.#scores.map((score, state) =>
        rivals.has(this.#entered[state]) ? -Infinity : score,
      );
      this.#pasts = new Map(pasts.map(({ step, past }) => [step, past.slice(1)]));
    }
  }

  /** Paths that agree on a sign may differ on its end. @param {Emission} run */
  #released(run) {
    const own = delayed(run, this.#earliest);
    this.#earliest = own.last + 1;
    return own;
  }
}
