/** Choosing whom to follow, and keeping their body in view. */

import { argmax, mean } from "../numbers.js";
import { distance, Region } from "./geometry.js";
import { NOSE, SHOULDERS, WRISTS } from "./layout.js";

/** @import {Constants} from "../build.js" */
/** @import {Picture} from "../images.js" */
/** @import {Point} from "./geometry.js" */
/** @import {Body, Finder} from "./graphs.js" */

/** The detector misses small faces, so parts of the frame round these points are tried in turn. */
export const CLOSER_LOOKS = [
  [0.5, 0.5],
  [0.5, 0.28],
  [0.28, 0.45],
  [0.72, 0.45],
];

/** @param {Picture} image */
export function whole({ width, height }) {
  return new Region([width / 2, height / 2], Math.max(width, height));
}

/** The point between the shoulders. @param {Body} body */
export function middleOf(body) {
  return mean(SHOULDERS.map((point) => body.points[point]));
}

/** Or the width that the neck implies, for a signer who has turned aside. @param {Body} body */
export function shoulderWidth(body) {
  const [left, right] = SHOULDERS.map((point) => body.points[point]);
  return Math.max(distance(left, right), 1.2 * distance(body.points[NOSE], middleOf(body)));
}

/**
 * How far a point lies above the line of raised hands, in shoulder widths.
 * @param {Body} body @param {Point} point @param {Constants} constants
 */
export function heightOf(body, point, constants) {
  return constants.raised_below_shoulders - (point[1] - middleOf(body)[1]) / shoulderWidth(body);
}

/** Follows the largest, most central person, or of several alike the first who signs. */
export class Signer {
  #graphs;
  #constants;
  /** @type {Body | null} */
  #body = null;
  /** @type {Region[]} */
  #rivals = [];
  #hasSigned = false;
  #looks = 0;

  /** @param {Finder} graphs @param {Constants} constants */
  constructor(graphs, constants) {
    this.#graphs = graphs;
    this.#constants = constants;
  }

  /** @param {Picture} image */
  async look(image) {
    if (this.#body) this.#body = await this.#graphs.body(image, this.#body.region);
    if (!this.#body) {
      const [x, y] = CLOSER_LOOKS[this.#looks % CLOSER_LOOKS.length];
      const closer = new Region([x * image.width, y * image.height], 0.56 * whole(image).side);
      await this.#survey(image, [whole(image), closer]);
    } else if (this.#looks % this.#constants.looks_between_surveys === 0) {
      await this.#survey(image, [whole(image)]);
    }
    this.#looks += 1;
    if (this.#body && !this.#hasSigned) {
      for (const region of this.#rivals) {
        if (this.#isSigning(this.#body)) break;
        const rival = await this.#graphs.body(image, region);
        if (rival && this.#isSigning(rival)) this.#body = rival;
      }
      this.#hasSigned = this.#isSigning(this.#body);
    }
    return this.#body;
  }

  /** @param {Body} body */
  #isSigning(body) {
    return WRISTS.some(
      (wrist) =>
        heightOf(body, body.points[wrist], this.#constants) > 0 && body.visible[wrist] > 0.5,
    );
  }

  /** @param {Picture} image @param {Region[]} regions */
  async #survey(image, regions) {
    const bodies = this.#body ? [this.#body] : [];
    /** @param {Point} face */
    const isNew = (face) =>
      !bodies.some((b) => distance(b.points[NOSE], face) < 0.6 * shoulderWidth(b));
    for (const region of regions) {
      for (const person of await this.#graphs.people(image, region)) {
        if (!isNew(person.face)) continue;
        // The detector's region is rough, and the body's own is good.
        const rough = await this.#graphs.body(image, person.region);
        const body = rough && ((await this.#graphs.body(image, rough.region)) ?? rough);
        if (body && isNew(body.points[NOSE])) bodies.push(body);
      }
    }
    /** @param {Body} body */
    const prominence = (body) =>
      shoulderWidth(body) * (1 - Math.abs(body.points[NOSE][0] / image.width - 0.5));
    const { rival, usurper } = this.#constants;
    const best = bodies[argmax(bodies.map(prominence))];
    if (best && (!this.#body || prominence(best) > usurper * prominence(this.#body))) {
      this.#body = best;
      this.#hasSigned = false;
    }
    const least = this.#body ? rival * prominence(this.#body) : 0;
    this.#rivals = bodies
      .filter((b) => b !== this.#body && prominence(b) >= least)
      .map((b) => b.region);
  }
}
