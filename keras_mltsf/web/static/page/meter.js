/** The figures that make the page a benchmark of the device. */

import { sum } from "../runtime/numbers.js";
import { counted, write } from "./dom.js";

const WINDOW_MILLISECONDS = 2000;
/** @type {Record<string, string>} */
const ENGINES = { wasm: "WebAssembly", webgpu: "WebGPU" };

export class Meter {
  #fps;
  #since = 0;
  /** @type {number[]} */
  #delays = [];

  /** @param {import("../runtime/recognizer.js").Recognizer["about"]} about */
  constructor({ preprocessing: { fps }, accelerators, threads, lookaheadFrames }) {
    this.#fps = fps;
    const engines = accelerators.map((name) => ENGINES[name]).join(" and ");
    write("#engine", `${engines}, ${counted(threads, "thread")}`);
    write("#lookahead", `${(lookaheadFrames / fps).toFixed(2)} s`);
    write("#ready", `${(performance.now() / 1000).toFixed(1)} s`);
  }

  start() {
    this.#since = performance.now();
    this.#delays = [];
  }

  /** Counts a camera's frame. @param {number} delay in milliseconds */
  count(delay) {
    const frames = this.#delays.push(delay);
    if (performance.now() - this.#since < WINDOW_MILLISECONDS) return;
    write("#rate", `${this.#rate(frames)} of ${this.#fps}`);
    write("#delay", `${Math.round(sum(this.#delays) / frames)} ms`);
    this.start();
  }

  /** @param {number} frames of a file that has been read since the start */
  finishFile(frames) {
    write("#rate", `${this.#rate(frames)} from the file`);
    write("#delay", "–");
  }

  /** @param {number} frames */
  #rate(frames) {
    return ((1000 * frames) / (performance.now() - this.#since)).toFixed(1);
  }
}
