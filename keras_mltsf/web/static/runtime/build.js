/** Loading the build of a site that `mltsf web` wrote. docs/on-device.md defines its fields. */

import { download } from "./download.js";
import { InputError } from "./errors.js";
import { Graph, startEngine } from "./graph.js";
import { readArray } from "./npy.js";
import { rowsOf } from "./numbers.js";
import { Graphs } from "./tracking/graphs.js";

/**
 * @typedef {Record<string, number>} Constants
 * @typedef {{kind: "pixels", fps: number, aspect: number, resize: number, size: number,
 *   signer: number[] | null}} PixelFields
 * @typedef {{kind: "landmarks", fps: number, depth: boolean}} LandmarkFields
 * @typedef {{beam: number, language_model: boolean, lm_weight: number, gloss_bonus: number,
 *   entry_penalty: number | null, merge_repeats: boolean}} Decoding
 * @typedef {{labels: number[], lengths: number[], entry: number, stay: number, skip: number,
 *   mirrored: number, filler: number, crowding: number, gloss_weight: number,
 *   sign_weight: number, blank_weight: number}} TemplateFields
 * @typedef {{vocabulary: string[], preprocessing: PixelFields | LandmarkFields, stride: number,
 *   decoding: Decoding, arpa: string, templates: TemplateFields | null}} Card
 * @typedef {{format_version: number, graphs: Record<string, {file: string, sha256: string}>,
 *   files: Record<string, string>, constants: Constants, initial_state: Record<string, number>,
 *   flush_steps: number, lookahead_frames: number, card: Card}} Description
 * @typedef {Description & {encoder: Graph, step: Graph | null, poses: Float32Array[],
 *   tracking: Graphs, all: Graph[], threads: number}} Build
 * @typedef {{accelerator?: import("./graph.js").Accelerator,
 *   onProgress?: (share: number) => void}} LoadOptions
 */

const FORMAT_VERSION = 2;
const TRACKING = /^tracking\/(\w+)\.tflite$/;

/** @param {URL} folder @param {LoadOptions} options @returns {Promise<Build>} */
export async function loadBuild(folder, { accelerator = "auto", onProgress }) {
  if (!["auto", "wasm", "webgpu"].includes(accelerator)) {
    throw new InputError(`The accelerator is auto, wasm or webgpu, not ${accelerator}.`);
  }
  const description = parsed(await download(new URL("build.json", folder)));
  const digests = { ...description.files };
  for (const { file, sha256 } of Object.values(description.graphs)) digests[file] = sha256;
  /** @type {Record<string, Uint8Array>} */
  const files = {};
  const jobs = Object.entries(digests).map(async ([name, sha256]) => {
    files[name] = await download(new URL(name, folder), sha256);
  });
  let done = 0;
  const report = () => onProgress?.(++done / (jobs.length + 1));
  await Promise.all([startEngine(), ...jobs].map((job) => job.then(report)));

  /** @type {Graph[]} */
  const all = [];
  /** @param {string} name @param {boolean} seesPictures */
  async function open(name, seesPictures) {
    // A GPU's half precision is too coarse for a finger's bones and for the fusion's ranking, and
    // LiteRT's WebGPU kernels go wrong on the person detector's sparse weights.
    const bearsGpu = seesPictures && !name.includes("pose_detection");
    all.push(await Graph.open(files[name], bearsGpu ? accelerator : "wasm", seesPictures));
    return all[all.length - 1];
  }
  /** @type {Record<string, Graph>} */
  const tracking = {};
  for (const name of Object.keys(digests)) {
    const match = TRACKING.exec(name);
    if (match) tracking[match[1]] = await open(name, true);
  }
  const { frame_encoder, sequence_step } = description.graphs;
  const poses = files["poses.npy"] && readArray(files["poses.npy"]);
  return {
    ...description,
    encoder: await open(frame_encoder.file, description.card.preprocessing.kind === "pixels"),
    step: sequence_step ? await open(sequence_step.file, false) : null,
    poses: poses ? rowsOf(poses.values, poses.shape[1]) : [],
    tracking: new Graphs(tracking, description.constants),
    all,
    threads: await startEngine(),
  };
}

/** @param {Uint8Array} content @returns {Description} */
function parsed(content) {
  const advice = "Write the site again with mltsf web.";
  let description;
  try {
    description = JSON.parse(new TextDecoder().decode(content));
  } catch {
    throw new InputError(`build.json is damaged. ${advice}`);
  }
  if (description?.format_version > FORMAT_VERSION) {
    throw new InputError(
      `The build is newer than this page: it has format version ${description.format_version}, ` +
        `and the page reads ${FORMAT_VERSION}. Upgrade keras_mltsf. ${advice}`,
    );
  }
  const { card, graphs, constants, files } = description ?? {};
  const parts = [card?.vocabulary, card?.preprocessing, card?.decoding, graphs?.frame_encoder];
  if (!parts.every(Boolean) || !files || !constants?.max_side) {
    throw new InputError(`build.json is damaged, or is not that of a site. ${advice}`);
  }
  return description;
}
