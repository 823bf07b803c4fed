/** Glosses from frames and files, on the thread that calls it. */

import { loadBuild } from "./build.js";
import { Decoder } from "./decoding/decoder.js";
import { folderUrl } from "./download.js";
import { InputError } from "./errors.js";
import { channelsOf } from "./images.js";
import { Session } from "./session.js";
import { chainsOf } from "./teaching.js";
import { ROW_VALUES } from "./tracking/layout.js";
import { engineFiles } from "./wasm-loader.js";

/** @import {Build, LoadOptions} from "./build.js" */
/** @import {Gloss} from "./decoding/emissions.js" */
/** @import {Frame, Sight} from "./session.js" */
/**
 * @typedef {object} PushOptions
 * @property {number} [time] in seconds. Without it, frames come at the model's rate.
 * @property {boolean} [skip] when running late, neither track nor encode this frame
 * @property {number} [missed] ticks before this frame, which are filled as if skipped
 *
 * @typedef {{id: string, gloss: string, landmarks: Float32Array}} Take
 *   One example of a sign. Its id stands for its landmarks.
 * @typedef {{share: number, glosses: Gloss[], picture: ImageData | null}} Progress
 * @typedef {{onProgress?: (progress: Progress) => void, signal?: AbortSignal}} FileOptions
 */

/** Calls take effect in the order in which they are made, awaited or not. */
export class Recognizer {
  /** Called for each tick. @type {(sight: Sight) => void} */
  onSight = () => {};
  #build;
  #decoder;
  #session;
  /** @type {Promise<unknown>} */
  #turn = Promise.resolve();
  /** @type {Map<string, Float32Array[][]>} */
  #chains = new Map();

  /** @param {Build} build */
  constructor(build) {
    this.#build = build;
    this.#decoder = new Decoder(build);
    this.#session = this.#newSession();
    this.about = {
      vocabulary: build.card.vocabulary,
      preprocessing: build.card.preprocessing,
      teachable: Boolean(build.card.templates),
      lookaheadFrames: build.lookahead_frames,
      accelerators: [...new Set(build.all.map((graph) => String(graph.accelerator)))],
      threads: build.threads,
      engineFiles,
    };
  }

  /** @param {string | URL} folder a site's `build/` @param {LoadOptions} options */
  static async load(folder, options = {}) {
    return new Recognizer(await loadBuild(folderUrl(folder), options));
  }

  /**
   * Takes the next frame of a stream, and returns the glosses that have become final.
   * @param {Frame} frame a picture, or a row of landmarks @param {PushOptions} options
   */
  async push(frame, { time, skip = false, missed } = {}) {
    const own = copied(this.#checked(frame)); // it waits, and a camera may reuse its memory
    return this.#inTurn(() => this.#session.push({ load: () => own, skip }, time, missed));
  }

  /** Ends the stream and returns its remaining glosses. The next frame starts a new one. */
  flush() {
    return this.#inTurn(() => this.#restart().flush());
  }

  /** Forgets the stream. */
  reset() {
    return this.#inTurn(async () => void this.#restart());
  }

  /**
   * The glosses of a video file, timed from its start. A stream of `push` is left as it is.
   * @param {Blob} file @param {FileOptions} options
   */
  transcribe(file, { onProgress, signal } = {}) {
    return this.#inTurn(async () => {
      const video = await (await import("./video.js")).openVideo(file);
      const session = this.#newSession();
      /** @type {Gloss[]} */
      const all = [];
      /** @type {ImageData | null} */
      let picture = null;
      /** @param {Gloss[]} glosses @param {number} share */
      const report = (glosses, share) => {
        all.push(...glosses);
        onProgress?.({ share, glosses, picture });
        picture = null;
      };
      try {
        let end = 0;
        for await (const frame of video.frames()) {
          signal?.throwIfAborted();
          const load = () => {
            picture = frame.load();
            return this.#checked(picture);
          };
          report(
            await session.push({ load, skip: false }, frame.time),
            Math.min(frame.time / video.seconds || 0, 0.99),
          );
          end = frame.end;
        }
        report(await session.flush(end), 1);
        return all;
      } finally {
        video.close();
      }
    });
  }

  /**
   * Sets the signs that are recognised besides the build's own, and starts a new stream.
   * If a take is refused, nothing changes.
   * @param {Take[]} takes
   */
  teach(takes) {
    return this.#inTurn(async () => {
      const chains = new Map();
      for (const { id, gloss, landmarks } of takes) {
        try {
          chains.set(id, this.#chains.get(id) ?? (await chainsOf(this.#build, landmarks)));
        } catch (error) {
          throw error instanceof InputError ? new InputError(`${gloss}: ${error.message}`) : error;
        }
      }
      const examples = takes.map(({ id, gloss }) => ({ gloss, chains: chains.get(id) }));
      this.#chains = chains;
      this.#decoder = new Decoder(this.#build, examples);
      this.#restart();
    });
  }

  /** Frees the graphs. */
  close() {
    return this.#inTurn(async () => {
      for (const graph of this.#build.all) graph.close();
    });
  }

  /** @template T @param {() => Promise<T>} job */
  #inTurn(job) {
    const result = this.#turn.then(job);
    this.#turn = result.catch(() => {});
    return result;
  }

  #newSession() {
    return new Session(this.#build, this.#decoder, (sight) => this.onSight(sight));
  }

  /** Returns the session that was running. */
  #restart() {
    const session = this.#session;
    this.#session = this.#newSession();
    return session;
  }

  /** @param {Frame} frame */
  #checked(frame) {
    if (frame instanceof Float32Array) {
      if (frame.length === ROW_VALUES) return frame;
    } else if (frame?.data?.BYTES_PER_ELEMENT === 1 && [3, 4].includes(channelsOf(frame))) {
      const limit = this.#build.constants.max_side;
      if (Math.max(frame.width, frame.height) <= limit) return frame;
      throw new InputError(`Frames are over the limit of ${limit} px a side.`);
    }
    throw new InputError(
      "A frame is {data, width, height} with RGB or RGBA bytes, or a Float32Array of 75 landmarks of 3 values.",
    );
  }
}

/** @param {Frame} frame @returns {Frame} */
function copied(frame) {
  if (frame instanceof Float32Array) return frame.slice();
  return { data: frame.data.slice(), width: frame.width, height: frame.height };
}
