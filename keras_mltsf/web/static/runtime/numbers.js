/** Arithmetic on plain and typed arrays. */

/** @param {Iterable<number>} values */
export function sum(values) {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

/** The place of the first of the highest values. @param {ArrayLike<number>} values */
export function argmax(values) {
  let best = 0;
  for (let index = 1; index < values.length; index++) {
    if (values[index] > values[best]) best = index;
  }
  return best;
}

/** @param {ArrayLike<number>} values */
export function max(values) {
  return values[argmax(values)];
}

/** The logarithm of the sum of two exponentials. @param {number} a @param {number} b */
export function logAdd(a, b) {
  const [high, low] = a < b ? [b, a] : [a, b];
  return low === -Infinity ? high : high + Math.log1p(Math.exp(low - high));
}

/** As Python rounds: halves go to the even neighbour. @param {number} value */
export function round(value, digits = 0) {
  const scaled = value * 10 ** digits;
  const whole = Math.abs(scaled % 1) === 0.5 ? 2 * Math.round(scaled / 2) : Math.round(scaled);
  return whole / 10 ** digits;
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** The mean of rows of one length. @param {ArrayLike<number>[]} rows */
export function mean(rows) {
  return Array.from(rows[0], (_, column) => sum(rows.map((row) => row[column])) / rows.length);
}

/** Rows end to end. @param {ArrayLike<number>[]} rows */
export function joined(rows) {
  const values = new Float32Array(sum(rows.map((row) => row.length)));
  let offset = 0;
  for (const row of rows) {
    values.set(row, offset);
    offset += row.length;
  }
  return values;
}

/** Views of each so many values. @param {Float32Array} values @param {number} width */
export function rowsOf(values, width) {
  const length = values.length / width;
  return Array.from({ length }, (_, row) => values.subarray(row * width, (row + 1) * width));
}
