/** The stream protocol: prepared frames in, steps of scores out. */

import { joined } from "./numbers.js";

/** @import {Build} from "./build.js" */
/** @import {Graph, Tensors} from "./graph.js" */

/**
 * The landmark features, which follow any that are for the sequence step.
 * @param {Build} build @param {Float32Array} features
 */
export function poseOf(build, features) {
  return features.subarray(-build.constants.pose_features);
}

/** One clip or live session going through a build, and through any templates. */
export class Stream {
  frames = 0;
  /** Of the last frame. @type {Float32Array | null} */
  features = null;
  #build;
  #matcher;
  #sequencer;
  /** @type {Float32Array<ArrayBuffer> | null} */
  #previous = null;
  /** Poses for which the network has no step yet. @type {Float32Array[]} */
  #waiting = [];

  /** @param {Build} build @param {import("./decoding/templates.js").Matcher | null} matcher */
  constructor(build, matcher) {
    this.#build = build;
    this.#matcher = matcher;
    this.#sequencer = build.step && new Sequencer(build, build.step);
  }

  /**
   * Takes a frame at the model's size, and returns the steps that are ready.
   * @param {Float32Array<ArrayBuffer>} frame
   * @param {boolean} skip spare the frame encoder, and use the last features again
   */
  async push(frame, skip = false) {
    const features = skip && this.features ? this.features : await this.encode(frame);
    this.#previous = frame;
    this.frames += 1;
    if (this.#matcher) this.#waiting.push(poseOf(this.#build, features));
    if (!this.#sequencer) return this.#matched(undefined);
    return (await this.#sequencer.push(features)).flatMap((step) => this.#matched(step));
  }

  /** The next frame's features, without the rest of the network. @param {Float32Array<ArrayBuffer>} frame */
  async encode(frame) {
    const { features } = await this.#build.encoder.run({
      frame,
      previous: this.#previous ?? frame,
    });
    this.#previous = frame;
    this.features = features;
    return features;
  }

  async flush() {
    return ((await this.#sequencer?.flush()) ?? []).flatMap((step) => this.#matched(step));
  }

  /** @param {Float32Array | undefined} step the network's @returns {Float32Array[]} */
  #matched(step) {
    const matcher = this.#matcher;
    if (!matcher) return step ? [step] : [];
    return this.#waiting
      .splice(0, this.#build.card.stride)
      .map((pose) => matcher.scores(pose, step));
  }
}

/** Drives the sequence step. */
class Sequencer {
  #graph;
  #stride;
  #width;
  #delay;
  #runs = 0;
  /** @type {Tensors} */
  #state = {};
  /** @type {Float32Array[]} */
  #group = [];

  /** @param {Build} build @param {Graph} graph */
  constructor(build, graph) {
    this.#graph = graph;
    this.#delay = build.flush_steps;
    [, this.#stride, this.#width] = graph.shape("features");
    for (const [name, value] of Object.entries(build.initial_state)) {
      this.#state[name] = new Float32Array(graph.shape(name).reduce((a, b) => a * b)).fill(value);
    }
  }

  /** @param {Float32Array} features */
  async push(features) {
    this.#group.push(features.subarray(0, this.#width));
    return this.#group.length === this.#stride ? this.#run() : [];
  }

  async flush() {
    const steps = this.#group.length ? await this.#run() : [];
    for (let left = this.#runs && this.#delay; left; left--) steps.push(...(await this.#run()));
    return steps;
  }

  /** Runs the frames that have come, filled up with zeros. */
  async #run() {
    const group = this.#group.splice(0);
    const features = new Float32Array(this.#stride * this.#width);
    features.set(joined(group));
    const valid = new Float32Array(this.#stride).fill(1, 0, group.length);
    const outputs = await this.#graph.run({ features, valid, ...this.#state });
    for (const name of Object.keys(this.#state)) this.#state[name] = outputs[`next_${name}`];
    return this.#runs++ < this.#delay ? [] : [outputs.log_probs]; // the first come from before the clip
  }
}
