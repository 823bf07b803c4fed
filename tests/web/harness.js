/** The sites and cases that tests/test_web_runtime.py has written, and a browser's globals. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const SITES = pathToFileURL(`${process.env.SITES}/`);

Object.assign(globalThis, {
  fetch: async (url) => new Response(readFileSync(url)),
  require: createRequire(import.meta.url),
  __dirname: ".",
});
console.warn = () => {}; // that there is no GPU

export const cases = JSON.parse(readFileSync(process.env.CASES, "utf8"));

export const load = (path) => import(new URL(`blank/${path}.js`, SITES));

export const buildUrl = (site) => new URL(`${site}/build/`, SITES);

/** A picture, or numbers of any shape in a row. JSON has null for NaN. */
export function frameOf(stored) {
  if (stored.file) return { ...stored, data: new Uint8Array(readFileSync(stored.file)) };
  return Float32Array.from(stored.flat(Infinity), (value) => value ?? Number.NaN);
}

export function valuesOf(stored) {
  const frame = frameOf(stored);
  return Float32Array.from(frame.data ?? frame);
}

export function assertClose(found, wanted, tolerance) {
  assert.equal(found.length, wanted.length);
  for (const [index, value] of wanted.entries()) {
    const isClose = Math.abs(found[index] - value) <= tolerance || Object.is(found[index], value);
    assert.ok(isClose, `${found[index]} is not ${value}, at ${index}`);
  }
}

/** The same glosses with the same times, and each from the same push. */
export function assertGlosses(found, wanted, tolerance) {
  const timed = (pushes) => pushes.map((glosses) => glosses.map((g) => [g.gloss, g.start, g.end]));
  const confidences = (pushes) => pushes.flat().map((gloss) => gloss.confidence);
  assert.deepEqual(timed(found), timed(wanted));
  assertClose(confidences(found), confidences(wanted), tolerance);
}
