/** One stream's way from pictures to the signer's landmarks, as in `keras_mltsf.tracking`. */

import { mean, sum } from "../numbers.js";
import { bounds, distance, pointing, Region } from "./geometry.js";
import {
  BODY_POINTS,
  ELBOWS,
  HAND_POINTS,
  HANDS,
  INDEX_FINGERS,
  LITTLE_FINGERS,
  nobody,
  WRISTS,
} from "./layout.js";
import { heightOf, middleOf, Signer, shoulderWidth, whole } from "./signer.js";

/** @import {Picture} from "../images.js" */
/** @import {Point} from "./geometry.js" */
/** @import {Body, Finder, Hand} from "./graphs.js" */

const SIDES = [0, 1];
const PALM = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18];

export class Tracker {
  #graphs;
  #constants;
  #signer;
  #shape = "";
  #frame = 0;
  /** @type {Body | null} */
  #body = null;
  /** @type {(Hand | null)[]} */
  #hands = [];
  /** @type {(Region | null)[]} */
  #last = [];
  #missed = [0, 0];

  /** @param {Finder} graphs @param {import("../build.js").Constants} constants */
  constructor(graphs, constants) {
    this.#graphs = graphs;
    this.#constants = constants;
    this.#signer = new Signer(graphs, constants);
  }

  /** The row of landmarks in the stream's next picture. @param {Picture} image */
  async track(image) {
    const shape = `${image.width}x${image.height}`;
    if (shape !== this.#shape) this.#start(shape); // as when a phone is turned
    const fresh = this.#frame++ % this.#constants.body_every === 0;
    if (fresh) this.#body = await this.#signer.look(image);
    await this.#follow(image);
    if (this.#body && fresh) this.#matchWrists(this.#body);
    if (!this.#hands.every(Boolean)) await this.#seek(image, fresh);
    return Float32Array.from(this.#landmarks().flat(), (value) => value / image.height);
  }

  /** @param {string} shape */
  #start(shape) {
    this.#shape = shape;
    this.#signer = new Signer(this.#graphs, this.#constants);
    this.#frame = 0;
    this.#hands = [null, null];
    this.#last = [null, null];
    this.#missed = [0, 0];
  }

  /** Looks for each hand where it last was. @param {Picture} image */
  async #follow(image) {
    const before = this.#hands;
    this.#hands = [null, null];
    for (const [side, hand] of before.entries()) {
      this.#missed[side] = hand ? 0 : this.#missed[side] + 1;
      if (hand) this.#last[side] = regionOf(hand);
      const last = this.#last[side];
      const forgotten = this.#missed[side] >= this.#constants.memory_frames;
      if (!last || forgotten || this.#hangs(last.centre)) continue;
      if (!(hand && this.#take(side, await this.#graphs.hand(image, last)))) {
        await this.#takeNear(side, image, new Region(last.centre, 1.5 * last.side, last.angle));
      }
    }
  }

  /** @param {Picture} image @param {boolean} fresh */
  async #seek(image, fresh) {
    const body = this.#body;
    if (body) {
      /** @param {number} side */
      const rests = (side) =>
        [WRISTS, INDEX_FINGERS].every((pair) => this.#hangs(body.points[pair[side]]));
      const sides = SIDES.filter((side) => !this.#hands[side] && !rests(side));
      for (const side of sides) await this.#takeNear(side, image, regionAtWrist(body, side));
      if (fresh || sides.every((side) => this.#hands[side])) return;
    } else if (!fresh) {
      return;
    }
    for (const region of await this.#graphs.palms(
      image,
      body ? signingSpace(body) : whole(image),
    )) {
      const known = this.#hands.some(
        (hand) => hand && distance(regionOf(hand).centre, region.centre) < region.side / 4,
      );
      if (known || this.#hands.every(Boolean) || this.#hangs(region.centre)) continue;
      this.#adopt(await this.#graphs.hand(image, region));
    }
  }

  /** @param {Point} point */
  #hangs(point) {
    return this.#body && heightOf(this.#body, point, this.#constants) < this.#constants.hanging;
  }

  /** @param {number} side @param {Picture} image @param {Region} rough */
  async #takeNear(side, image, rough) {
    this.#take(side, await this.#graphs.hand(image, await this.#graphs.recrop(image, rough)));
  }

  /** Keeps a hand if it is one, and is not the other hand again. @param {number} side @param {Hand} hand */
  #take(side, hand) {
    const other = this.#hands[1 - side];
    if (hand.score < this.#constants.sure) return false;
    if (other && areSame(hand, other)) {
      if (this.#cost(hand, side) >= this.#cost(other, 1 - side)) return false;
      this.#hands[1 - side] = null;
    }
    this.#hands[side] = hand;
    return true;
  }

  /** Gives a newly found hand its side. @param {Hand} hand */
  #adopt(hand) {
    const other = this.#hands[0] ?? this.#hands[1];
    if (hand.score < this.#constants.sure || (other && areSame(hand, other))) return;
    if (this.#body && apart(hand, this.#body, [...ELBOWS, ...WRISTS]) >= 1.1) return;
    this.#hands = this.#sorted([hand, other], 0);
  }

  /** @param {Body} body */
  #matchWrists(body) {
    for (const [side, hand] of this.#hands.entries()) {
      if (hand && apart(hand, body, WRISTS) > this.#constants.reach) {
        this.#hands[side] = this.#last[side] = null;
      }
    }
    const ordered = this.#sorted(this.#hands, this.#constants.swap_margin);
    if (ordered !== this.#hands) this.#last = [null, null];
    this.#hands = ordered;
  }

  /**
   * The pair as left and right. It is swapped only if that fits better by the margin.
   * @param {(Hand | null)[]} hands @param {number} margin
   */
  #sorted(hands, margin) {
    const swapped = [hands[1], hands[0]];
    const [kept, changed] = [hands, swapped].map((pair) =>
      sum(pair.map((hand, side) => (hand ? this.#cost(hand, side) : 0))),
    );
    return changed + margin < kept ? swapped : hands;
  }

  /** How badly a hand fits a side. @param {Hand} hand @param {number} side */
  #cost(hand, side) {
    const far = this.#body ? apart(hand, this.#body, [WRISTS[side]]) : 0;
    return 0.5 * Math.abs(hand.right - side) + far;
  }

  #landmarks() {
    const points = nobody();
    if (this.#body) points.splice(0, BODY_POINTS, ...this.#body.points);
    for (const [side, hand] of this.#hands.entries()) {
      if (!hand) continue;
      points.splice(HANDS[side], HAND_POINTS, ...hand.points);
      const [x, y] = hand.points[0];
      if (this.#body) points[WRISTS[side]] = [x, y, points[WRISTS[side]][2]];
    }
    return points;
  }
}

/**
 * From a hand to the nearest of some joints, in shoulder widths.
 * @param {Hand} hand @param {Body} body @param {number[]} joints
 */
function apart(hand, body, joints) {
  const distances = joints.map((joint) => distance(hand.points[0], body.points[joint]));
  return Math.min(...distances) / shoulderWidth(body);
}

/** Twice the box of the palm and the fingers' roots, along the hand. @param {Hand} hand */
function regionOf({ points }) {
  const [wrist] = points;
  const angle = pointing(wrist, mean([5, 9, 9, 13].map((n) => points[n])));
  const upright = new Region([0, 0], 1, -angle);
  const [[left, top], [right, bottom]] = bounds(
    PALM.map((n) => upright.place(points[n][0] - wrist[0], points[n][1] - wrist[1])),
  );
  const height = bottom - top;
  const centre = new Region(wrist, 1, angle).place((left + right) / 2, top + 0.4 * height);
  return new Region(centre, 2 * Math.max(right - left, height), angle);
}

/** @param {Body} body @param {number} side */
function regionAtWrist(body, side) {
  const [wrist, index, little] = [WRISTS, INDEX_FINGERS, LITTLE_FINGERS].map(
    (pair) => body.points[pair[side]],
  );
  const knuckles = mean([index, index, little]);
  const size = Math.max(5.4 * distance(wrist, knuckles), 0.9 * shoulderWidth(body));
  return new Region(knuckles, size, pointing(wrist, knuckles)).raised(0.04);
}

/** @param {Body} body */
function signingSpace(body) {
  const [x, y] = middleOf(body);
  const width = shoulderWidth(body);
  return new Region([x, y + 0.1 * width], 3.2 * width);
}

/** @param {Hand} one @param {Hand} other */
function areSame(one, other) {
  const gap = sum(one.points.map((point, n) => distance(point, other.points[n]))) / HAND_POINTS;
  const [[left, top], [right, bottom]] = bounds(one.points);
  // Hands that are pressed together look like a left one and a right one.
  const limit = Math.abs(one.right - other.right) < 0.3 ? 0.2 : 0.08;
  return gap < limit * Math.max(right - left, bottom - top);
}
