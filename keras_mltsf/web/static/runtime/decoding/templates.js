/** Examples of signs, and how well a frame matches each of their poses. */

import { joined, logAdd, sum } from "../numbers.js";
import { BLANK } from "./emissions.js";

/** @import {TemplateFields} from "../build.js" */
/**
 * Each example is two templates in a row: as signed, and mirrored.
 * @typedef {{label: number, poses: Float32Array[], trained: boolean}} Template
 *   `trained` is whether the build's network, if it has one, has seen the example.
 */

/** A build's own. @param {TemplateFields} fields @param {Float32Array[]} poses @returns {Template[]} */
export function storedTemplates({ labels, lengths }, poses) {
  let end = 0;
  return labels.map((label, index) => {
    end += lengths[index];
    return { label, poses: poses.slice(end - lengths[index], end), trained: true };
  });
}

/** From frame features to rows of scores for `ChainSearch`. It holds nothing of a stream. */
export class Matcher {
  #costs;
  #templates;
  #poses;
  #squares;
  #scales;

  /** @param {TemplateFields} costs @param {Template[]} templates */
  constructor(costs, templates) {
    const poses = templates.flatMap((template) => template.poses);
    /** @type {number[]} */
    const examples = [];
    for (const { label } of templates) examples[label] = (examples[label] ?? 0) + 0.5;
    this.#costs = costs;
    this.#templates = templates;
    this.#poses = joined(poses);
    this.#squares = Float32Array.from(poses, square);
    this.#scales = templates.map(({ label }) => examples[label] ** costs.crowding);
    this.chains = templates.map(({ label, poses: { length } }, index) => ({
      label,
      length,
      penalty: costs.entry + (index % 2) * costs.mirrored,
    }));
  }

  /** @param {Float32Array} features a frame's, as the poses have them @param {Float32Array} [logProbs] */
  scores(features, logProbs) {
    const [poses, squares] = [this.#poses, this.#squares];
    const own = square(features);
    const weighted = logProbs && this.#weighted(logProbs);
    const row = new Float32Array(1 + squares.length);
    row[0] = -this.#costs.filler * Math.sqrt(own) + (weighted?.[BLANK] ?? 0);
    // A hanging hand's half of the features is zero, and needs no work.
    const from = Math.max(0, features.findIndex(Boolean));
    const to = features.findLastIndex(Boolean) + 1;
    let pose = 0;
    for (const [index, template] of this.#templates.entries()) {
      const scale = this.#scales[index];
      const bonus = weighted && template.trained ? weighted[template.label] : 0;
      for (const end = pose + template.poses.length; pose < end; pose++) {
        const offset = pose * features.length;
        let shared = 0;
        for (let n = from; n < to; n++) shared += features[n] * poses[offset + n];
        row[pose + 1] = bonus - scale * Math.sqrt(Math.max(own + squares[pose] - 2 * shared, 0));
      }
    }
    return row;
  }

  /** @param {Float32Array} logProbs */
  #weighted(logProbs) {
    const { gloss_weight, sign_weight, blank_weight } = this.#costs;
    const sign = logProbs.subarray(1).reduce(logAdd);
    return logProbs.map((value, label) =>
      label === BLANK ? blank_weight * value : gloss_weight * (value - sign) + sign_weight * sign,
    );
  }
}

/** @param {Float32Array} values */
function square(values) {
  return sum(values.map((value) => value * value));
}
