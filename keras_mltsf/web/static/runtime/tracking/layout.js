/**
 * The 75 landmarks: 33 of the body, then 21 of the signer's left hand and 21 of the right.
 * Each is x, y and depth in units of the frame's height, or NaN. A row has them end to end.
 */

/** @import {Point} from "./geometry.js" */

export const POINTS = 75;
export const BODY_POINTS = 33;
export const HAND_POINTS = 21;
export const ROW_VALUES = 3 * POINTS;

// Pairs are left, right.
export const HANDS = [33, 54];
export const NOSE = 0;
export const EYES = [2, 5];
export const SHOULDERS = [11, 12];
export const ELBOWS = [13, 14];
export const WRISTS = [15, 16];
export const LITTLE_FINGERS = [17, 18];
export const INDEX_FINGERS = [19, 20];
export const KNUCKLES = [5, 9, 13, 17];

/** @returns {Point[]} */
export function nobody() {
  return Array.from({ length: POINTS }, () => [Number.NaN, Number.NaN, Number.NaN]);
}

/** @param {Float32Array} row @returns {Point[]} */
export function pointsOf(row) {
  return Array.from({ length: POINTS }, (_, n) => [row[3 * n], row[3 * n + 1], row[3 * n + 2]]);
}

/** @param {Point[]} points @param {number} side */
export function handOf(points, side) {
  return points.slice(HANDS[side], HANDS[side] + HAND_POINTS);
}

/** @param {Point} point */
export function isKnown(point) {
  return Number.isFinite(point[0]);
}

/** The same signing by a signer of the other hand. @param {Float32Array} row */
export function mirrored(row) {
  return row.map((_, index) => {
    const axis = index % 3;
    return row[3 * twin((index - axis) / 3) + axis] * (axis ? 1 : -1);
  });
}

/** @param {number} point */
function twin(point) {
  if (point >= BODY_POINTS) return point < HANDS[1] ? point + HAND_POINTS : point - HAND_POINTS;
  if (point < 7) return [0, 4, 5, 6, 1, 2, 3][point];
  return point % 2 ? point + 1 : point - 1;
}
