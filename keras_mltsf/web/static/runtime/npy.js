/** NumPy's array files, as far as they hold poses and landmarks. */

import { InputError } from "./errors.js";

const MAGIC = [0x93, ...new TextEncoder().encode("NUMPY"), 1, 0];
const START = MAGIC.length + 2;
const HEADER = /^\{'descr': '<f([248])', 'fortran_order': False, 'shape': \(([\d, ]+)\)/;

/** @param {Uint8Array} bytes @returns {{shape: number[], values: Float32Array}} */
export function readArray(bytes) {
  const offset = START + bytes[START - 2] + 256 * bytes[START - 1];
  const header = HEADER.exec(new TextDecoder().decode(bytes.subarray(START, offset)));
  if (!header || MAGIC.some((byte, index) => bytes[index] !== byte)) {
    throw new InputError("The file is not a NumPy array of floats.");
  }
  const size = Number(header[1]);
  const shape = (header[2].match(/\d+/g) ?? []).map(Number);
  const { buffer } = bytes.slice(offset);
  if (buffer.byteLength !== shape.reduce((a, b) => a * b, size)) {
    throw new InputError("The file is cut off or damaged.");
  }
  if (size === 2) return { shape, values: new Float32Array(new Uint16Array(buffer)).map(fromHalf) };
  return { shape, values: new Float32Array(size === 4 ? buffer : new Float64Array(buffer)) };
}

/** @param {number[]} shape of two axes or more @param {Float32Array} values */
export function writeArray(shape, values) {
  const fields = `{'descr': '<f4', 'fortran_order': False, 'shape': (${shape.join(", ")}), }`;
  const header = new TextEncoder().encode(`${fields.padEnd(127 - START)}\n`);
  const bytes = new Uint8Array(128 + values.byteLength);
  bytes.set([...MAGIC, header.length, 0, ...header]);
  bytes.set(new Uint8Array(values.buffer, values.byteOffset, values.byteLength), 128);
  return bytes;
}

/** @param {number} bits */
function fromHalf(bits) {
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  const size = exponent ? 2 ** (exponent - 15) * (1 + fraction) : 2 ** -14 * fraction;
  const value = exponent === 31 ? Number.NaN : size;
  return bits >> 15 ? -value : value;
}
