/** Drawing landmarks. */

import { handOf, isKnown, pointsOf } from "../runtime/tracking/layout.js";

const BODY_BONES = [
  [7, 2],
  [2, 5],
  [5, 8],
  [9, 10],
  [11, 12],
  [11, 13],
  [13, 15],
  [12, 14],
  [14, 16],
  [11, 23],
  [12, 24],
];
const HAND_BONES = Array.from({ length: 20 }, (_, n) => [n % 4 ? n : 0, n + 1]);
/** The body, the left hand and the right, in colours that the colour-blind can tell apart too. */
const COLOURS = ["#ebebeb", "#56b4e9", "#ffaa00"];

/** @typedef {{left: number, top: number, height: number}} View the part of the frame that is drawn */

/** @param {CanvasRenderingContext2D} context @param {Float32Array} row @param {View} view */
export function drawSkeleton(context, row, view = { left: 0, top: 0, height: 1 }) {
  const scale = context.canvas.height / view.height;
  const points = pointsOf(row).map(([x, y]) => [(x - view.left) * scale, (y - view.top) * scale]);
  context.lineWidth = context.canvas.height / 140;
  context.lineCap = "round";
  for (const [index, part] of [points, handOf(points, 0), handOf(points, 1)].entries()) {
    context.strokeStyle = COLOURS[index];
    context.beginPath();
    for (const [from, to] of index ? HAND_BONES : BODY_BONES) {
      if (!isKnown(part[from]) || !isKnown(part[to])) continue;
      context.moveTo(part[from][0], part[from][1]);
      context.lineTo(part[to][0], part[to][1]);
    }
    context.stroke();
  }
}

/** A square round the head, shoulders and hands of some rows. @param {Float32Array[]} rows @returns {View} */
export function viewOf(rows) {
  const points = rows.flatMap((row) =>
    pointsOf(row).filter((p, n) => (n < 13 || n > 32) && isKnown(p)),
  );
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const values = points.map((point) => point[axis]).sort((a, b) => a - b);
    return [values[0], values[values.length - 1]];
  });
  const height = 1.25 * Math.max(right - left, bottom - top);
  return { left: (left + right - height) / 2, top: (top + bottom - height) / 2, height };
}
