/** The front end for models that see frames as small square pictures. */

import { InputError } from "./errors.js";
import { resized } from "./images.js";
import { round } from "./numbers.js";
import { SHOULDERS } from "./tracking/layout.js";
import { CLOSER_LOOKS, middleOf, Signer, shoulderWidth } from "./tracking/signer.js";

/** @import {Build, PixelFields} from "./build.js" */
/** @import {Box, Picture} from "./images.js" */

export class PixelFrontEnd {
  preparesLateFrames = true; // the next frame's motion is measured from it
  landmarks = null;
  #build;
  #fields;
  /** By the frames' shape: what is cut out of them. @type {Map<string, Box>} */
  #boxes = new Map();
  #input = new Float32Array();

  /** @param {Build} build @param {PixelFields} fields */
  constructor(build, fields) {
    this.#build = build;
    this.#fields = fields;
  }

  /** @param {Picture | Float32Array} frame */
  async see(frame) {
    if (frame instanceof Float32Array) {
      throw new InputError("This model takes pictures, not landmarks.");
    }
    const shape = `${frame.width}x${frame.height}`;
    const box = this.#boxes.get(shape) ?? (await this.#box(frame));
    this.#boxes.set(shape, box);
    this.#input = resized(frame, box, this.#fields.resize, this.#fields.size);
  }

  /** The model's input for a tick that shows the frame last seen. */
  next() {
    return this.#input;
  }

  /** @param {Picture} frame @returns {Promise<Box>} */
  async #box(frame) {
    const { aspect, signer } = this.#fields;
    const { same_shape, most_padded, most_cut } = this.#build.constants;
    const ratio = frame.width / frame.height / aspect;
    const alike = ratio >= 1 / same_shape && ratio <= same_shape;
    const found = signer && !alike && (await this.#findSigner(frame));
    if (found) {
      const height = found.width / signer[2];
      const [left, top] = [0, 1].map((axis) => round(found.middle[axis] - height * signer[axis]));
      return { left, top, width: round(height * aspect), height: round(height) };
    }
    if (ratio < most_padded || ratio > most_cut) {
      throw new InputError(
        `Frames of ${frame.width}x${frame.height} differ too much in shape from the training ` +
          `clips, whose width is ${aspect.toFixed(2)} of their height. Crop them to the signer.`,
      );
    }
    const width = Math.max(1, round(frame.height * aspect));
    return { left: Math.trunc((frame.width - width) / 2), top: 0, width, height: frame.height };
  }

  /** @param {Picture} frame */
  async #findSigner(frame) {
    const { tracking, constants } = this.#build;
    if (Math.min(frame.width, frame.height) < constants.smallest_side) return null;
    const signer = new Signer(tracking, constants);
    let body = null;
    for (const _ of CLOSER_LOOKS) body ??= await signer.look(frame);
    if (!body || SHOULDERS.some((point) => body.visible[point] < 0.5)) return null;
    const middle = middleOf(body);
    return middle[1] < frame.height ? { middle, width: shoulderWidth(body) } : null;
  }
}
