/** The front end for a signer's body and hands, tracked in pictures or given as they are. */

import { Completer } from "./completing.js";
import { nobody, pointsOf } from "./tracking/layout.js";
import { Tracker } from "./tracking/tracker.js";

/** @import {Build, LandmarkFields} from "./build.js" */

export class LandmarkFrontEnd {
  preparesLateFrames = false;
  /** Of the frame last seen, as they were found. @type {Float32Array} */
  landmarks = Float32Array.from(nobody().flat());
  #tracker;
  #completer;
  #depth;

  /** @param {Build} build @param {LandmarkFields} fields */
  constructor({ tracking, constants }, { depth }) {
    this.#tracker = new Tracker(tracking, constants);
    this.#completer = new Completer(constants);
    this.#depth = depth;
  }

  /** @param {import("./images.js").Picture | Float32Array} frame */
  async see(frame) {
    this.landmarks = frame instanceof Float32Array ? frame : await this.#tracker.track(frame);
  }

  /** The model's input for a tick that shows the frame last seen. */
  next() {
    const points = pointsOf(this.landmarks).map((point) => {
      if (!point.every(Number.isFinite) || !point.some(Boolean)) return point.fill(Number.NaN);
      return this.#depth ? point : [point[0], point[1], 0];
    });
    return Float32Array.from(this.#completer.complete(points).flat(), (value) => value || 0);
  }
}
