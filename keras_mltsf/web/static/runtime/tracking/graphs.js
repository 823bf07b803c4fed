/** MediaPipe's networks, each as a function from a region of a picture to points in it. */

import { warp } from "../images.js";
import { mean, rowsOf, sum } from "../numbers.js";
import { around, distance, pointing, Region } from "./geometry.js";
import { BODY_POINTS } from "./layout.js";

/** @import {Picture} from "../images.js" */
/** @import {Point} from "./geometry.js" */
/**
 * @typedef {{face: Point, region: Region}} Person
 * @typedef {{points: Point[], visible: number[], region: Region}} Body
 * @typedef {{points: Point[], score: number, right: number}} Hand
 * @typedef {Pick<Graphs, "people" | "body" | "palms" | "recrop" | "hand">} Finder
 */

const PERSON_ANCHORS = anchors(224, [
  [8, 2],
  [16, 2],
  [32, 6],
]);
const PALM_ANCHORS = anchors(192, [
  [8, 2],
  [16, 6],
]);

export class Graphs {
  #graphs;
  #most;
  /** @type {Record<string, Float32Array<ArrayBuffer>>} */
  #crops = {};

  /**
   * @param {Record<string, import("../graph.js").Graph>} graphs
   * @param {import("../build.js").Constants} constants
   */
  constructor(graphs, constants) {
    this.#graphs = graphs;
    this.#most = constants.most_detections;
  }

  /** @param {Picture} image @param {Region} region @returns {Promise<Person[]>} */
  async people(image, region) {
    const outputs = await this.#run("pose_detection", image, region, -1);
    return this.#detections(outputs, PERSON_ANCHORS, 224, region).map(({ centre, points }) => ({
      face: centre,
      region: around(points[0], points[1], 2.5),
    }));
  }

  /** @param {Picture} image @param {Region} region @returns {Promise<Body | null>} */
  async body(image, region) {
    const [values, present] = await this.#run("pose_landmark_full", image, region);
    if (present[0] < 0.5) return null;
    const rows = rowsOf(values, 5);
    const points = rows.map((row) => placed(row, 256, region));
    return {
      points: points.slice(0, BODY_POINTS),
      visible: rows.map((row) => (1 + Math.tanh(row[3] / 2)) / 2),
      region: around(points[BODY_POINTS], points[BODY_POINTS + 1], 2.5),
    };
  }

  /** The region of the whole hand, for each palm. @param {Picture} image @param {Region} region */
  async palms(image, region) {
    const outputs = await this.#run("palm_detection_lite", image, region);
    return this.#detections(outputs, PALM_ANCHORS, 192, region).map(({ centre, size, points }) =>
      new Region(centre, 2.6 * size, pointing(points[0], points[2])).raised(0.5 / 2.6),
    );
  }

  /** A close region of the hand, from a rough one. @param {Picture} image @param {Region} region */
  async recrop(image, region) {
    const [values] = await this.#run("hand_recrop", image, region);
    const [centre, edge] = rowsOf(values, 2).map((row) => placed(row, 256, region));
    return around(centre, [2 * centre[0] - edge[0], 2 * centre[1] - edge[1]], 2).raised(0.1);
  }

  /** @param {Picture} image @param {Region} region @returns {Promise<Hand>} */
  async hand(image, region) {
    const [values, present, right] = await this.#run("hand_landmark_lite", image, region);
    const points = rowsOf(values, 3).map(([x, y, z]) => placed([x, y, z / 0.4], 224, region));
    return { points, score: present[0], right: right[0] };
  }

  /** @param {string} name @param {Picture} image @param {Region} region */
  async #run(name, image, region, lowest = 0) {
    const graph = this.#graphs[name];
    const [input] = graph.inputs;
    const size = input.shape[1];
    this.#crops[name] ??= new Float32Array(size * size * 3);
    warp(image, region, size, lowest, this.#crops[name]);
    return Object.values(await graph.run({ [input.name]: this.#crops[name] }));
  }

  /**
   * The centre, size and key points of each thing found, surest first.
   * @param {Float32Array[]} outputs @param {Point[]} centres @param {number} size @param {Region} region
   */
  #detections([boxes, logits], centres, size, region) {
    const width = boxes.length / logits.length;
    const order = [...logits.keys()].filter((n) => logits[n] > 0);
    let left = order
      .sort((a, b) => logits[b] - logits[a])
      .map((n) => {
        const pairs = rowsOf(boxes.subarray(n * width, (n + 1) * width), 2);
        const [x, y] = centres[n];
        return {
          size: (Math.max(...pairs[1]) * region.side) / size,
          points: pairs.map((pair) => placed([pair[0] + x, pair[1] + y], size, region)),
        };
      });
    const found = [];
    while (left.length && found.length < this.#most) {
      const [best] = left;
      const same = left.filter(
        (box) => distance(box.points[0], best.points[0]) <= Math.abs(best.size) / 2,
      );
      const [centre, , ...points] = best.points.map((_, n) =>
        mean(same.map((box) => box.points[n])),
      );
      found.push({ centre, size: sum(same.map((box) => box.size)) / same.length, points });
      left = left.filter((box) => !same.includes(box));
    }
    return found;
  }
}

/** @param {ArrayLike<number>} point in a crop's pixels @param {number} size @param {Region} region */
function placed(point, size, region) {
  const depth = ((point[2] ?? 0) * region.side) / size;
  return [...region.place(point[0] / size - 0.5, point[1] / size - 0.5), depth];
}

/**
 * The centres of a detector's boxes.
 * @param {number} size @param {number[][]} grids each one's stride, and its boxes in a cell
 */
function anchors(size, grids) {
  /** @type {Point[]} */
  const centres = [];
  for (const [stride, count] of grids) {
    for (let y = stride / 2; y < size; y += stride) {
      for (let x = stride / 2; x < size; x += stride) centres.push(...Array(count).fill([x, y]));
    }
  }
  return centres;
}
