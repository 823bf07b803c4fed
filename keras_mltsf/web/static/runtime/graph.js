/** A TFLite file on LiteRT.js. */

import * as litert from "../lib/litert.js";
import { InputError } from "./errors.js";
import { max } from "./numbers.js";

/** @typedef {"auto" | "wasm" | "webgpu"} Accelerator */
/** @typedef {Record<string, Float32Array<ArrayBuffer>>} Tensors */

/** A GPU's outputs may differ from the CPU's by this share of their range. */
const TOLERANCE = 0.05;

const MOST_THREADS = 4;

/** @type {Promise<number> | undefined} */
let engine;

/** Resolves to the number of threads that it may use. */
export function startEngine() {
  engine ??= loadEngine().catch((error) => {
    engine = undefined;
    throw error;
  });
  return engine;
}

async function loadEngine() {
  const folder = new URL("../lib/", import.meta.url).href;
  // Threads need shared memory, and a caller that may block.
  if (globalThis.crossOriginIsolated && !globalThis.document && navigator.hardwareConcurrency > 1) {
    // It fails without relaxed SIMD, and offline if only the plain engine has been kept.
    const threaded = await litert.loadLiteRt(folder, { threads: true }).catch(() => null);
    if (threaded) return Math.min(navigator.hardwareConcurrency, MOST_THREADS);
  }
  await litert.loadLiteRt(folder);
  return 1;
}

export class Graph {
  #model;

  /** @param {litert.CompiledModel} model */
  constructor(model) {
    this.#model = model;
    this.inputs = model.getInputDetails();
    this.accelerator = model.options.accelerator;
  }

  /**
   * The GPU gets a graph only if it gives the CPU's results, and with "auto" only if sooner.
   * @param {Uint8Array} content @param {Accelerator} accelerator
   * @param {boolean} isLarge whether threads would pay
   */
  static async open(content, accelerator, isLarge) {
    const threads = await startEngine();
    const cpuOptions = { numThreads: isLarge ? threads : 1 };
    const device = litert.getWebGpuDevice();
    if (accelerator === "webgpu" && !device) throw new InputError("This browser has no WebGPU.");
    /** @param {"wasm" | "webgpu"} own */
    const compile = async (own) =>
      new Graph(await litert.loadAndCompile(content, { accelerator: own, cpuOptions }));
    const cpu = await compile("wasm");
    const isAuto = accelerator === "auto";
    if (accelerator === "wasm" || !device || (isAuto && device.adapterInfo?.isFallbackAdapter))
      return cpu;
    const gpu = await compile("webgpu").catch(() => null);
    const [kept, dropped] = gpu && (await beats(gpu, cpu, isAuto)) ? [gpu, cpu] : [cpu, gpu];
    dropped?.close();
    return kept;
  }

  /** @param {string} name of an input */
  shape(name) {
    return this.inputs.filter((input) => input.name === name)[0].shape;
  }

  /** Outputs come in the graph's order. @param {Tensors} values @returns {Promise<Tensors>} */
  async run(values) {
    const inputs = this.inputs.map(({ name, shape }) => new litert.Tensor(values[name], shape));
    /** @type {litert.Tensor[]} */
    let outputs = [];
    try {
      outputs = await this.#model.run(inputs);
      const data = await Promise.all(outputs.map((tensor) => tensor.data()));
      const named = this.#model.getOutputDetails().map(({ name }, index) => [name, data[index]]);
      return Object.fromEntries(named);
    } finally {
      for (const tensor of [...inputs, ...outputs]) tensor.delete();
    }
  }

  close() {
    this.#model.delete();
  }
}

/** @typedef {Pick<Graph, "inputs" | "run">} Runner */

/**
 * Whether one graph gives another's outputs, and if they are timed, in less time.
 * @param {Runner} rival @param {Runner} own
 */
export async function beats(rival, own, timed = true) {
  const runs = timed ? 3 : 0;
  const wanted = await trial(own, runs);
  const found = await trial(rival, runs).catch(() => null);
  if (!found || (timed && found.time >= wanted.time)) return false;
  return Object.entries(wanted.outputs).every(([name, values]) => {
    const limit = TOLERANCE * Math.max(1, max(values.map(Math.abs)));
    return values.every((value, index) => Math.abs(value - found.outputs[name][index]) <= limit);
  });
}

/** The outputs for a pattern, and the time of some more runs. @param {Runner} graph @param {number} runs */
async function trial(graph, runs) {
  /** @type {Tensors} */
  const inputs = {};
  for (const { name, shape } of graph.inputs) {
    const length = shape.reduce((a, b) => a * b);
    inputs[name] = Float32Array.from({ length }, (_, index) => Math.sin(index / 97) ** 2);
  }
  const outputs = await graph.run(inputs);
  const start = performance.now();
  for (let run = 0; run < runs; run++) await graph.run(inputs);
  return { outputs, time: performance.now() - start };
}
