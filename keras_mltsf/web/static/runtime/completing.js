/** Filling what the tracker misses, so that landmark features always have a body. */

import { mean, sum } from "./numbers.js";
import { distance } from "./tracking/geometry.js";
import {
  EYES,
  HAND_POINTS,
  HANDS,
  handOf,
  isKnown,
  KNUCKLES,
  NOSE,
  nobody,
  SHOULDERS,
  WRISTS,
} from "./tracking/layout.js";

/** @import {Point} from "./tracking/geometry.js" */

const TRUNK = [...SHOULDERS, NOSE, ...EYES];

export class Completer {
  #constants;
  #last = nobody();
  #handAges = [Infinity, Infinity];
  #bodyAge = Infinity;
  #sightings = 0;
  #standIn;

  /** @param {import("./build.js").Constants} constants */
  constructor(constants) {
    this.#constants = constants;
    this.#standIn = { x: 0.5, width: constants.stand_in_width };
  }

  /** Changes a stream's next 75 points. Hands that stay missing stay NaN. @param {Point[]} points */
  complete(points) {
    HANDS.forEach((start, side) => {
      if (handOf(points, side).every(isKnown)) {
        this.#handAges[side] = 0;
        points[WRISTS[side]] = points[start];
      } else if (this.#handAges[side] < this.#constants.hand_hold_frames) {
        this.#handAges[side] += 1;
        points.splice(start, HAND_POINTS, ...handOf(this.#last, side));
        if (!isKnown(points[WRISTS[side]])) points[WRISTS[side]] = points[start];
      } else {
        points.splice(start, HAND_POINTS, ...handOf(nobody(), side));
      }
    });
    this.#trunkFor(points).forEach((point, index) => {
      points[TRUNK[index]] = point;
    });
    this.#last = points;
    return points;
  }

  /** @param {Point[]} points */
  #trunkFor(points) {
    const own = TRUNK.map((index) => points[index]);
    const [left, right] = own;
    if (isKnown(left) && isKnown(right)) {
      this.#bodyAge = 0;
      if (own.every(isKnown)) return own;
      return [left, right, ...this.#upright(mean([left, right]), distance(left, right)).slice(2)];
    }
    if (this.#bodyAge < this.#constants.body_hold_frames) {
      this.#bodyAge += 1;
      return TRUNK.map((index) => this.#last[index]);
    }
    this.#moveStandIn(points);
    return this.#upright([this.#standIn.x, this.#constants.stand_in_height], this.#standIn.width);
  }

  /** The imagined body of hands that come alone follows them. @param {Point[]} points */
  #moveStandIn(points) {
    const { stand_in_width, stand_in_palms, stand_in_reach, stand_in_drift } = this.#constants;
    const sides = [0, 1].filter((side) => isKnown(points[HANDS[side]]));
    if (!sides.length) return;
    const palms = sides.flatMap((side) => {
      const hand = handOf(points, side);
      return KNUCKLES.map((k) =>
        Math.hypot(...hand[k].map((value, axis) => value - hand[0][axis])),
      );
    });
    const width = Math.max(stand_in_width, (stand_in_palms * sum(palms)) / palms.length);
    const middles = sides.map(
      (side) => points[HANDS[side] + KNUCKLES[1]][0] + (2 * side - 1) * stand_in_reach * width,
    );
    const share = Math.max(stand_in_drift, 1 / ++this.#sightings);
    this.#standIn.x += share * (sum(middles) / sides.length - this.#standIn.x);
    this.#standIn.width += share * (width - this.#standIn.width);
  }

  /** A trunk round the point between its shoulders. @param {Point} middle @param {number} width */
  #upright([x, y], width) {
    const eyes = -1 / this.#constants.build;
    const [across, down] = [
      [0.5, -0.5, 0, 0.1, -0.1],
      [0, 0, -0.6, eyes, eyes],
    ];
    return TRUNK.map((_, index) => [x + width * across[index], y + width * down[index], 0]);
  }
}
