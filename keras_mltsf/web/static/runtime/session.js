/** One stream, from its frames to its timed glosses. */

import { InputError } from "./errors.js";
import { LandmarkFrontEnd } from "./landmarks.js";
import { PixelFrontEnd } from "./pixels.js";
import { poseOf, Stream } from "./stream.js";
import { raisedIn } from "./teaching.js";
import { Resampler } from "./timing.js";

/** @import {Build} from "./build.js" */
/** @import {Gloss} from "./decoding/emissions.js" */
/**
 * @typedef {import("./images.js").Picture | Float32Array} Frame
 * @typedef {{load: () => Frame, skip: boolean}} Source a frame that is read only if a tick shows it
 * @typedef {{landmarks: Float32Array | null, raised: boolean, skipped: boolean}} Sight
 *   What a tick showed. Pixel models have no landmarks, and only builds with templates tell `raised`.
 */

/** @param {Build} build */
export function frontEndOf(build) {
  const fields = build.card.preprocessing;
  return fields.kind === "pixels"
    ? new PixelFrontEnd(build, fields)
    : new LandmarkFrontEnd(build, fields);
}

export class Session {
  #build;
  #onSight;
  #frontEnd;
  #stream;
  #search;
  #timeline;
  /** @type {Resampler<Source>} */
  #resampler;
  #pushed = 0;
  #timed = false;
  /** @type {Source | null} */
  #seen = null;
  /** @type {Float32Array<ArrayBuffer> | null} */
  #input = null;

  /**
   * @param {Build} build @param {import("./decoding/decoder.js").Decoder} decoder
   * @param {(sight: Sight) => void} onSight
   */
  constructor(build, decoder, onSight) {
    this.#build = build;
    this.#onSight = onSight;
    this.#frontEnd = frontEndOf(build);
    this.#stream = new Stream(build, decoder.matcher);
    this.#search = decoder.search();
    this.#timeline = decoder.timeline();
    this.#resampler = new Resampler(build.card.preprocessing.fps, build.constants.max_gap_seconds);
  }

  /** @param {Source} source @param {number} [time] @param {number} missed ticks before it */
  async push(source, time, missed = 0) {
    if (this.#pushed && this.#timed !== (time !== undefined)) {
      throw new InputError("Give a time with every frame of a stream, or with none.");
    }
    if (time !== undefined && missed) throw new InputError("Frames with a time cannot be missed.");
    const gap = this.#pushed === 1 ? (time ?? 0) - this.#timeline.origin : 0;
    if (gap > this.#build.constants.max_first_gap_seconds) {
      throw new InputError(
        `The second frame comes ${gap} s after the first. Give times in seconds.`,
      );
    }
    const due = time === undefined ? [source] : this.#resampler.push(time, source);
    if (!this.#pushed++) this.#timeline.origin = time ?? 0;
    this.#timed = time !== undefined;
    const glosses = [];
    for (let left = missed; left > 0 && this.#input; left--) {
      glosses.push(...(await this.#advance(this.#input, true)));
    }
    return [...glosses, ...(await this.#show(due))];
  }

  /** @param {number} [end] the time at which the last frame ends */
  async flush(end) {
    const glosses = await this.#show(this.#resampler.finish(end));
    glosses.push(...this.#decode(await this.#stream.flush()));
    const seconds = this.#stream.frames / this.#build.card.preprocessing.fps;
    return [...glosses, ...this.#timeline.flush(this.#search.flush(), seconds)];
  }

  /** @param {Source[]} sources one for each tick @returns {Promise<Gloss[]>} */
  async #show(sources) {
    const glosses = [];
    for (const source of sources) {
      if (!this.#input || !source.skip || this.#frontEnd.preparesLateFrames) {
        if (source !== this.#seen) await this.#frontEnd.see(source.load());
        this.#seen = source;
        this.#input = this.#frontEnd.next();
      }
      glosses.push(...(await this.#advance(this.#input, source.skip)));
    }
    return glosses;
  }

  /** @param {Float32Array<ArrayBuffer>} input @param {boolean} skipped */
  async #advance(input, skipped) {
    const steps = await this.#stream.push(input, skipped);
    const features = this.#build.card.templates && this.#stream.features;
    const raised = features !== null && raisedIn(poseOf(this.#build, features)) > 0.5;
    this.#onSight({ landmarks: this.#frontEnd.landmarks, raised, skipped });
    return this.#decode(steps);
  }

  /** @param {Float32Array[]} steps */
  #decode(steps) {
    const emissions = steps.flatMap((step) => this.#search.push(step));
    return this.#timeline.push(emissions, this.#search.settled);
  }
}
