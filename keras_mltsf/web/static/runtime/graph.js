/** A TFLite file on LiteRT.js. */

import * as litert from "../lib/litert.js";
import { InputError } from "./errors.js";
import { max } from "./numbers.js";

/** @typedef {"auto" | "wasm" | "webgpu"} Accelerator */
/** @typedef {Record<string, Float32Array<ArrayBuffer>>} Tensors */

/** A GPU's outputs may differ from the CPU's by this share of their range. */
const TOLERANCE = 0.05;

export function startEngine() {
  const folder = new URL("../lib/", import.meta.url).href;
  return litert.getGlobalLiteRtPromise() ?? litert.loadLiteRt(folder);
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
   * With "auto", the GPU gets the graph if it gives the CPU's results, and sooner.
   * @param {Uint8Array} content @param {Accelerator} accelerator
   */
  static async open(content, accelerator) {
    await startEngine();
    const device = litert.getWebGpuDevice();
    if (accelerator === "webgpu" && !device) throw new InputError("This browser has no WebGPU.");
    const onGpu = async () =>
      new Graph(await litert.loadAndCompile(content, { accelerator: "webgpu" }));
    if (accelerator === "webgpu") return onGpu();
    const cpu = new Graph(await litert.loadAndCompile(content, { accelerator: "wasm" }));
    if (accelerator === "wasm" || !device || device.adapterInfo?.isFallbackAdapter) return cpu;
    const gpu = await onGpu().catch(() => null);
    const [kept, dropped] = gpu && (await beats(gpu, cpu)) ? [gpu, cpu] : [cpu, gpu];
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

/** Whether one graph gives another's outputs in less time. @param {Runner} rival @param {Runner} own */
export async function beats(rival, own) {
  const wanted = await trial(own);
  const found = await trial(rival).catch(() => null);
  if (!found || found.time >= wanted.time) return false;
  return Object.entries(wanted.outputs).every(([name, values]) => {
    const limit = TOLERANCE * Math.max(1, max(values.map(Math.abs)));
    return values.every((value, index) => Math.abs(value - found.outputs[name][index]) <= limit);
  });
}

/** The outputs for a pattern, and the time of the runs after the first. @param {Runner} graph */
async function trial(graph) {
  /** @type {Tensors} */
  const inputs = {};
  for (const { name, shape } of graph.inputs) {
    const length = shape.reduce((a, b) => a * b);
    inputs[name] = Float32Array.from({ length }, (_, index) => Math.sin(index / 97) ** 2);
  }
  const outputs = await graph.run(inputs);
  const start = performance.now();
  for (let run = 0; run < 3; run++) await graph.run(inputs);
  return { outputs, time: performance.now() - start };
}
