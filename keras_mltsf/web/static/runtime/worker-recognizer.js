/** A `Recognizer` in a worker, so that the page stays responsive. */

import { folderUrl } from "./download.js";
import { InputError } from "./errors.js";
import { liveFrames } from "./live.js";

/** @import {Gloss} from "./decoding/emissions.js" */
/** @import {FileOptions, PushOptions, Recognizer, Take} from "./recognizer.js" */
/** @import {Frame, Sight} from "./session.js" */
/**
 * @typedef {{resolve: (result: any) => void, reject: (error: Error) => void,
 *   onProgress?: (progress: any) => void}} Call
 * @typedef {{glosses: Gloss[], missed: number, milliseconds: number}} Look
 *   A camera's frame: the ticks missed before it, and the time from taking it to its result.
 */

/** Its methods are those of `Recognizer`, and `watch`. */
export class WorkerRecognizer {
  /** Called for each tick. @type {(sight: Sight) => void} */
  onSight = () => {};
  about = /** @type {Recognizer["about"]} */ ({});
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  /** @type {Map<number, Call>} */
  #calls = new Map();
  #count = 0;
  /** @type {Error | null} */
  #ended = null;

  constructor() {
    this.#worker.onmessage = ({ data }) => this.#receive(data);
    this.#worker.onerror = ({ message }) => {
      const cause = message || "its files are missing or damaged, or this browser is too old";
      this.#end(new InputError(`The recogniser could not run: ${cause}.`));
    };
  }

  /** @param {string | URL} folder a site's `build/` @param {import("./build.js").LoadOptions} options */
  static async load(folder, { onProgress, ...options } = {}) {
    const recognizer = new WorkerRecognizer();
    try {
      recognizer.about = await recognizer.#call(
        "load",
        [folderUrl(folder).href, options],
        onProgress,
      );
    } catch (error) {
      recognizer.close();
      throw error;
    }
    return recognizer;
  }

  /**
   * @param {Frame | ImageBitmap} frame a bitmap is handed over, and closed
   * @param {PushOptions} options @returns {Promise<Gloss[]>}
   */
  push(frame, options = {}) {
    return this.#call("push", [frame, options]);
  }

  /** @returns {Promise<Gloss[]>} */
  flush() {
    return this.#call("flush");
  }

  /** @returns {Promise<void>} */
  reset() {
    return this.#call("reset");
  }

  /** @param {Take[]} takes @returns {Promise<void>} */
  teach(takes) {
    return this.#call("teach", [takes]);
  }

  /** @param {Blob} file @param {FileOptions} options @returns {Promise<Gloss[]>} */
  async transcribe(file, { onProgress, signal } = {}) {
    signal?.throwIfAborted();
    const result = this.#call("transcribe", [file], onProgress);
    const id = this.#count;
    signal?.addEventListener("abort", () => this.#call("abort", [id]));
    return result;
  }

  /**
   * Follows a playing video, such as a camera's, until the signal. It skips frames rather than
   * fall behind. A pixel model gets the middle of the frame, in the shape of its training clips.
   * @param {HTMLVideoElement} video @param {AbortSignal} signal
   * @returns {AsyncGenerator<Look>}
   */
  async *watch(video, signal) {
    for await (const { bitmap, missed, time } of liveFrames(
      video,
      this.about.preprocessing,
      signal,
    )) {
      const glosses = await this.push(bitmap, { missed });
      yield { glosses, missed, milliseconds: performance.now() - time };
    }
  }

  close() {
    this.#end(new InputError("The recogniser is closed."));
  }

  /** @param {string} method @param {unknown[]} args @param {Call["onProgress"]} [onProgress] */
  #call(method, args = [], onProgress) {
    const id = ++this.#count;
    return new Promise((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      this.#worker.postMessage(
        { id, method, args },
        args[0] instanceof ImageBitmap ? [args[0]] : [],
      );
      this.#calls.set(id, { resolve, reject, onProgress });
    });
  }

  /** @param {{id: number, sight?: Sight, progress?: unknown, result?: unknown, error?: Error}} message */
  #receive({ id, sight, progress, result, error }) {
    const call = this.#calls.get(id);
    if (sight) {
      this.onSight(sight);
    } else if (progress !== undefined) {
      call?.onProgress?.(progress);
    } else {
      this.#calls.delete(id);
      const Kind = error?.name === "InputError" ? InputError : Error;
      if (error) call?.reject(Object.assign(new Kind(error.message), { name: error.name }));
      else call?.resolve(result);
    }
  }

  /** @param {Error} error */
  #end(error) {
    this.#ended = error;
    this.#worker.terminate();
    for (const call of this.#calls.values()) call.reject(error);
    this.#calls.clear();
  }
}
