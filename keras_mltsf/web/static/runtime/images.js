/** Cutting parts out of a picture, as OpenCV does it. */

import { clamp } from "./numbers.js";

/**
 * Upright RGB or RGBA, 8 bits each, such as an `ImageData`.
 * @typedef {{data: Uint8Array | Uint8ClampedArray, width: number, height: number}} Picture
 * @typedef {{left: number, top: number, width: number, height: number}} Box
 */

/** @param {Picture} picture */
export function channelsOf({ data, width, height }) {
  return data.length / (width * height);
}

/**
 * A turned square as RGB from `lowest` to 1. Beyond the picture it is black.
 * @param {Picture} picture @param {import("./tracking/geometry.js").Region} region
 * @param {number} size @param {number} lowest @param {Float32Array} out
 */
export function warp(picture, region, size, lowest, out) {
  const { data, width, height } = picture;
  const channels = channelsOf(picture);
  const cos = (Math.cos(region.angle) * region.side) / size;
  const sin = (Math.sin(region.angle) * region.side) / size;
  const half = (size - 1) / 2;
  const scale = (1 - lowest) / 255;
  let at = 0;
  for (let row = 0; row < size; row++) {
    let x = region.centre[0] - 0.5 - half * cos - (row - half) * sin;
    let y = region.centre[1] - 0.5 - half * sin + (row - half) * cos;
    for (let column = 0; column < size; column++, x += cos, y += sin, at += 3) {
      if (!(x > -1 && x < width && y > -1 && y < height)) {
        out[at] = out[at + 1] = out[at + 2] = lowest;
        continue;
      }
      const left = Math.floor(x);
      const top = Math.floor(y);
      // The weights of the four neighbours' sides, of which those outside count for nothing.
      const west = left < 0 ? 0 : 1 - (x - left);
      const east = left + 1 < width ? x - left : 0;
      const north = top < 0 ? 0 : 1 - (y - top);
      const south = top + 1 < height ? y - top : 0;
      const first = (Math.max(top, 0) * width + Math.max(left, 0)) * channels;
      const right = left >= 0 && east ? channels : 0;
      const down = top >= 0 && south ? width * channels : 0;
      for (let colour = 0; colour < 3; colour++) {
        const index = first + colour;
        const above = west * data[index] + east * data[index + right];
        const below = west * data[index + down] + east * data[index + down + right];
        out[at + colour] = ((north * above + south * below + 0.5) | 0) * scale + lowest;
      }
    }
  }
}

/**
 * Stretches a box to a square of `resize`, and returns its central `size` as RGB from 0 to 255.
 * Beyond the picture, its edges repeat.
 * @param {Picture} picture @param {Box} box @param {number} resize @param {number} size
 */
export function resized(picture, box, resize, size) {
  const { data, width, height } = picture;
  const channels = channelsOf(picture);
  const weigh = box.width >= resize && box.height >= resize ? areaTaps : linearTaps;
  const margin = Math.floor((resize - size) / 2);
  /** @param {number} start @param {number} length @param {number} limit */
  const axis = (start, length, limit) =>
    Array.from({ length: size }, (_, index) =>
      weigh(margin + index, length / resize).map(({ place, weight }) => ({
        place: clamp(start + clamp(place, 0, length - 1), 0, limit - 1),
        weight,
      })),
    );
  const columns = axis(box.left, box.width, width);
  const from = columns[0][0].place * channels;
  const to = (Math.max(...columns[size - 1].map((tap) => tap.place)) + 1) * channels;
  const line = new Float32Array(width * channels);
  const out = new Float32Array(size * size * 3);
  let at = 0;
  for (const taps of axis(box.top, box.height, height)) {
    line.fill(0);
    for (const { place, weight } of taps) {
      const offset = place * line.length;
      for (let index = from; index < to; index++) line[index] += weight * data[offset + index];
    }
    for (const column of columns) {
      for (let colour = 0; colour < 3; colour++) {
        let value = 0.5;
        for (const { place, weight } of column) value += weight * line[place * channels + colour];
        out[at++] = value | 0;
      }
    }
  }
  return out;
}

/** @param {number} index of a new pixel @param {number} scale old pixels to a new one */
function areaTaps(index, scale) {
  const [start, end] = [index * scale, (index + 1) * scale];
  const taps = [];
  for (let place = Math.floor(start); place < end; place++) {
    taps.push({ place, weight: (Math.min(end, place + 1) - Math.max(start, place)) / scale });
  }
  return taps;
}

/** @param {number} index @param {number} scale */
function linearTaps(index, scale) {
  const centre = (index + 0.5) * scale - 0.5;
  const place = Math.floor(centre);
  return [
    { place, weight: 1 - (centre - place) },
    { place: place + 1, weight: centre - place },
  ];
}
