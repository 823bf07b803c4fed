import assert from "node:assert/strict";
import { test } from "node:test";
import { assertClose, buildUrl, cases, frameOf, load, valuesOf } from "./harness.js";

const { loadBuild } = await load("runtime/build");
const { beats } = await load("runtime/graph");
const { warp } = await load("runtime/images");
const { Region } = await load("runtime/tracking/geometry");
const { Tracker } = await load("runtime/tracking/tracker");

const build = await loadBuild(buildUrl("blank"), {});

const regionOf = (fields) => new Region(...fields);
const ANSWERS = {
  people: (people) => people.map(([face, region]) => ({ face, region: regionOf(region) })),
  body: (body) => body && { points: body[0], visible: body[1], region: regionOf(body[2]) },
  palms: (regions) => regions.map(regionOf),
  recrop: regionOf,
  hand: ([points, score, right]) => ({ points, score, right }),
};

for (const [number, { image, log, rows }] of cases.replays.entries()) {
  test(`in story ${number} it asks its graphs what Python's tracker asked`, async () => {
    const replay =
      (name) =>
      async (_, { centre, side, angle }) => {
        const [asked, region, answer] = log.shift();
        assert.equal(name, asked);
        assertClose([centre[0], centre[1], side, angle], region.flat(), 1e-3);
        return ANSWERS[name](answer);
      };
    const graphs = Object.fromEntries(Object.keys(ANSWERS).map((name) => [name, replay(name)]));
    const tracker = new Tracker(graphs, build.constants);
    for (const row of rows) assertClose(await tracker.track(image), valuesOf(row), 1e-5);
    assert.equal(log.length, 0);
  });
}

test("a region is cut as OpenCV cuts it", () => {
  const { picture, region, crop } = cases.crop;
  const found = new Float32Array(64 * 64 * 3);
  warp(frameOf(picture), regionOf(region), 64, 0, found);
  assertClose(
    found.map((value) => 255 * value),
    valuesOf(crop),
    1.01,
  );
});

for (const [name, region, answer] of cases.real.log) {
  test(`the real graph for ${name} gives Python's answer`, async () => {
    const numbers = (value) => {
      if (value instanceof Region)
        return [value.centre[0], value.centre[1], value.side, 100 * value.angle];
      if (value.face) return [value.face[0], value.face[1], ...numbers(value.region)];
      if (value.visible) return value.points.slice(0, 13).flatMap((point) => point.slice(0, 2));
      if (value.points) return [...value.points.flat(), 100 * value.score, 100 * value.right];
      return value.flatMap(numbers);
    };
    const found = await build.tracking[name](frameOf(cases.real.picture), regionOf(region));
    assertClose(numbers(found), numbers(ANSWERS[name](answer)), 3); // pixels
  });
}

test("a GPU gets a graph only if it is right and quicker", async () => {
  const runner = (value, milliseconds) => ({
    inputs: [{ name: "x", shape: [1] }],
    run: async () => {
      if (milliseconds) await new Promise((wake) => setTimeout(wake, milliseconds));
      return { y: Float32Array.of(value) };
    },
  });
  const broken = { ...runner(1, 0), run: () => Promise.reject(new Error("lost")) };
  const verdicts = [];
  for (const rival of [runner(1.01, 0), runner(1.2, 0), runner(Number.NaN, 0), broken]) {
    verdicts.push(await beats(rival, runner(1, 30)));
  }
  assert.deepEqual(verdicts, [true, false, false, false]);
  assert.equal(await beats(runner(1, 30), runner(1, 0)), false);
});
