/** Choosing a build's search, and the signs that it may find. */

import { BeamSearch } from "./beam.js";
import { ChainSearch } from "./chains.js";
import { GreedySearch, Timeline } from "./emissions.js";
import { LanguageModel } from "./language-model.js";
import { Matcher, storedTemplates } from "./templates.js";

/** @typedef {{gloss: string, chains: Float32Array[][]}} Example its poses as signed, and mirrored */

export class Decoder {
  #card;
  #constants;
  #lm;
  #stepSeconds;

  /**
   * @param {Pick<import("../build.js").Build, "card" | "constants" | "poses">} build
   * @param {Example[]} examples besides its own. The gloss of what is no sign is empty.
   */
  constructor({ card, constants, poses }, examples = []) {
    const glosses = new Set([...card.vocabulary, ...examples.map(({ gloss }) => gloss)]);
    this.vocabulary = [...glosses].filter(Boolean);
    const taught = examples.flatMap(({ gloss, chains }) => {
      const label = this.vocabulary.indexOf(gloss) + 1;
      return chains.map((own) => ({ label, poses: own, trained: false }));
    });
    const { templates, decoding, arpa } = card;
    this.matcher =
      templates && new Matcher(templates, [...storedTemplates(templates, poses), ...taught]);
    this.#card = card;
    this.#constants = constants;
    this.#lm =
      arpa && decoding.language_model && decoding.beam > 1 ? new LanguageModel(arpa) : null;
    this.#stepSeconds = (templates ? 1 : card.stride) / card.preprocessing.fps;
  }

  /** @returns {import("./emissions.js").Search} */
  search() {
    const { templates, decoding, vocabulary } = this.#card;
    const constants = this.#constants;
    const patience = Math.ceil(constants.patience_seconds / this.#stepSeconds);
    if (templates && this.matcher)
      return new ChainSearch(this.matcher.chains, templates, patience, constants);
    if (decoding.beam > 1) return new BeamSearch(this.#card, this.#lm, patience, constants);
    const penalty = decoding.entry_penalty;
    if (!penalty) return new GreedySearch();
    const chains = vocabulary.map((_, index) => ({ label: index + 1, length: 1, penalty }));
    return new ChainSearch(chains, { stay: 0, skip: 0 }, patience, constants);
  }

  timeline() {
    const merge = this.#card.decoding.merge_repeats;
    return new Timeline(this.vocabulary, this.#stepSeconds, this.#constants.reach_seconds, merge);
  }
}
