import assert from "node:assert/strict";
import { test } from "node:test";
import { assertClose, buildUrl, cases, frameOf, load, valuesOf } from "./harness.js";

const { loadBuild } = await load("runtime/build");
const { LandmarkFrontEnd } = await load("runtime/landmarks");
const { sum } = await load("runtime/numbers");
const { PixelFrontEnd } = await load("runtime/pixels");
const { chainsOf } = await load("runtime/teaching");

const build = await loadBuild(buildUrl("blank"), {});

for (const { fields, constants, picture, input } of cases.pixels) {
  test(`pixels from ${picture.width}x${picture.height}`, async () => {
    const frontEnd = new PixelFrontEnd({ ...build, constants }, fields);
    await frontEnd.see(frameOf(picture));
    const wanted = valuesOf(input);
    const errors = frontEnd.next().map((value, index) => Math.abs(value - wanted[index]));
    // The box round a signer may differ by some pixels.
    if (picture.height > constants.smallest_side) assert.ok(sum(errors) < 10 * errors.length);
    else assertClose(frontEnd.next(), wanted, 1);
  });
}

test("a picture of a very different shape, with no signer, is refused", async () => {
  const [{ fields, constants }] = cases.pixels;
  const picture = { data: new Uint8Array(3 * 20 * 90), width: 20, height: 90 };
  await assert.rejects(
    new PixelFrontEnd({ ...build, constants }, fields).see(picture),
    /differ too much/,
  );
});

test("lost hands, heads and bodies are filled in", async () => {
  const frontEnd = new LandmarkFrontEnd(build, { depth: false });
  for (const [tick, row] of cases.rows.entries()) {
    await frontEnd.see(frameOf(row));
    assertClose(frontEnd.next(), valuesOf(cases.inputs[tick]), 1e-5);
  }
});

test("an example becomes the poses that Python makes of it", async () => {
  const chains = await chainsOf(build, valuesOf(cases.lesson.landmarks));
  assert.deepEqual(
    chains.map((chain) => chain.length),
    cases.lesson.lengths,
  );
  assertClose(
    chains.flat().flatMap((pose) => [...pose]),
    valuesOf(cases.lesson.poses),
    5e-3,
  );
  await assert.rejects(
    chainsOf(build, new Float32Array(450).fill(Number.NaN)),
    /No hand was found/,
  );
});
