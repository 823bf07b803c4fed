/** CTC prefix beam search with a gloss language model, one step at a time. */

import { argmax, logAdd, max } from "../numbers.js";
import { BLANK, begun, delayed, extended } from "./emissions.js";
import { END, START } from "./language-model.js";

/** @import {Emission} from "./emissions.js" */

class Hypothesis {
  /** The timing along the likeliest way into this prefix. @type {Emission[]} */
  runs = [];
  // The log-probabilities of that way, and of all that end in a blank and in the last gloss.
  best = -Infinity;
  blank = -Infinity;
  gloss = -Infinity;

  /**
   * @param {number[]} prefix starts with the last class handed out, to tell a repeat from a run
   * @param {string[]} history @param {number} prior the language model's score and the bonuses
   */
  constructor(prefix, history, prior) {
    this.prefix = prefix;
    this.history = history;
    this.prior = prior;
  }

  get score() {
    return logAdd(this.blank, this.gloss) + this.prior;
  }

  /** @param {"blank" | "gloss"} ending @param {number} logProb @param {Emission[]} runs */
  offer(ending, logProb, runs) {
    this[ending] = logAdd(this[ending], logProb);
    if (logProb > this.best) {
      this.best = logProb;
      this.runs = runs;
    }
  }
}

export class BeamSearch {
  settled = 0;
  #card;
  #lm;
  #patience;
  #margin;
  #beam = [new Hypothesis([BLANK], [START], 0)];
  #step = 0;

  /**
   * @param {Pick<import("../build.js").Card, "vocabulary" | "decoding">} card
   * @param {import("./language-model.js").LanguageModel | null} lm
   * @param {number} patience steps after which the leader's gloss becomes final
   * @param {import("../build.js").Constants} constants
   */
  constructor(card, lm, patience, constants) {
    this.#card = card;
    this.#lm = lm;
    this.#patience = patience;
    this.#margin = constants.class_margin;
    this.#beam[0].blank = 0;
  }

  /** @param {Float32Array} row */
  push(row) {
    this.#advance(row, this.#step++);
    const done = this.#commit();
    this.settled = Math.min(this.#step, ...this.#beam.flatMap(({ runs }) => runs[0]?.first ?? []));
    return done;
  }

  flush() {
    return this.#beam[argmax(this.#beam.map((h) => h.score + this.#weigh(h.history, END)))].runs;
  }

  /** @param {string[]} history @param {string} gloss */
  #weigh(history, gloss) {
    return this.#lm ? this.#card.decoding.lm_weight * this.#lm.logProb(history, gloss) : 0;
  }

  /** @param {Hypothesis} old @param {number} label */
  #longer(old, label) {
    const { gloss_bonus, entry_penalty } = this.#card.decoding;
    const gloss = this.#card.vocabulary[label - 1];
    const prior = old.prior + this.#weigh(old.history, gloss) + gloss_bonus - (entry_penalty ?? 0);
    const history = this.#lm ? [...old.history, gloss].slice(-this.#lm.order) : [];
    return new Hypothesis([...old.prefix, label], history, prior);
  }

  /** @param {Float32Array} row @param {number} step */
  #advance(row, step) {
    const width = this.#card.decoding.beam;
    const least = max(row) - this.#margin;
    const likely = [...row.keys()].filter((label) => label !== BLANK && row[label] > least);
    const tried = likely.sort((a, b) => row[b] - row[a]).slice(0, width);
    const kept = this.#beam.map((old) => new Hypothesis(old.prefix, old.history, old.prior));
    const beam = new Map(kept.map((own) => [own.prefix.join(), own]));
    for (const [index, old] of this.#beam.entries()) {
      const total = logAdd(old.blank, old.gloss);
      const last = old.prefix[old.prefix.length - 1];
      kept[index].offer("blank", total + row[BLANK], old.runs);
      if (last !== BLANK) {
        const held = old.runs.slice(-1).map((run) => extended(run, step, row[last]));
        kept[index].offer("gloss", old.gloss + row[last], [...old.runs.slice(0, -1), ...held]);
      }
      for (const label of tried) {
        const key = `${old.prefix.join()},${label}`;
        const longer = beam.get(key) ?? this.#longer(old, label);
        const runs = [...old.runs, extended(begun(label, step), step, row[label])];
        longer.offer("gloss", (label === last ? old.blank : total) + row[label], runs);
        beam.set(key, longer);
      }
    }
    const alive = [...beam.values()].filter((own) => own.best > -Infinity);
    this.#beam = alive.sort((a, b) => b.score - a.score).slice(0, width);
  }

  /** Hands out leading glosses on which all agree, or for which patience has run out. */
  #commit() {
    const done = [];
    const overdue = this.#step - this.#patience;
    while (true) {
      const {
        prefix,
        runs: [run],
      } = this.#beam[0];
      /** @param {Hypothesis} own */
      const follows = (own) => own.prefix[1] === prefix[1];
      // A rival's gloss that the leader has long passed over would hold everything up.
      this.#beam = this.#beam.filter(
        (h) => follows(h) || !h.runs.length || h.runs[0].last >= overdue,
      );
      const agreed = this.#beam.every((h) => h.prefix.length > 2 && follows(h));
      if (!run || (!agreed && run.last >= overdue)) return done;
      done.push(run);
      this.#beam = this.#beam.filter(follows);
      for (const own of this.#beam) {
        own.prefix = own.prefix.slice(1);
        own.runs = own.runs.slice(1).map((later) => delayed(later, run.last + 1));
      }
    }
  }
}
