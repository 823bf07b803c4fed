import assert from "node:assert/strict";
import { test } from "node:test";
import { assertClose, assertGlosses, buildUrl, cases, frameOf, load, valuesOf } from "./harness.js";

const { Recognizer } = await load("runtime/index");
const { loadBuild } = await load("runtime/build");
const { Decoder } = await load("runtime/decoding/decoder");
const { frontEndOf } = await load("runtime/session");
const { Stream } = await load("runtime/stream");

const build = await loadBuild(buildUrl(cases.site), {});
const recognizer = new Recognizer(build);
const { vectors, streams } = cases;
const clip = cases.clip.map(frameOf);

test("raw frames give the vectors' inputs", async () => {
  const frontEnd = frontEndOf(build);
  for (const [tick, raw] of vectors.raw.entries()) {
    await frontEnd.see(frameOf(raw));
    assertClose(frontEnd.next(), valuesOf(vectors.inputs[tick]), raw.file ? 1 : 1e-6);
  }
});

test("the inputs give the vectors' features and probabilities", async () => {
  const decoder = new Decoder(build);
  const stream = new Stream(build, decoder.matcher);
  const all = vectors.features.flat();
  const steps = [];
  for (const [tick, input] of vectors.inputs.entries()) {
    steps.push(...(await stream.push(valuesOf(input))));
    const share = input.file ? 0.03 : 1e-4;
    assertClose(
      stream.features,
      vectors.features[tick],
      share * (Math.max(...all) - Math.min(...all)),
    );
  }
  steps.push(...(await stream.flush()));
  const rows = decoder.matcher ? steps.map((step) => decoder.search().logProbs(step)) : steps;
  const found = rows.flatMap((row) => [...row]);
  assertClose(found.map(Math.exp), vectors.log_probs.flat().map(Math.exp), 0.02);
});

test("streams give Python's glosses, even if no push is awaited", async () => {
  for (const { options, glosses } of streams) {
    const pushes = clip.map((frame, index) => recognizer.push(frame, options[index]));
    assertGlosses(await Promise.all([...pushes, recognizer.flush()]), glosses, 0.05);
  }
  assert.deepEqual(await recognizer.flush(), []);
});

test("missed ticks keep the glosses and their clock", async () => {
  const found = [];
  for (const [index, frame] of clip.entries()) {
    if (index % 6 !== 3)
      found.push(...(await recognizer.push(frame, { missed: +(index % 6 === 4) })));
  }
  found.push(...(await recognizer.flush()));
  const wanted = streams[0].glosses.flat();
  assert.equal(found.at(-1).gloss, wanted.at(-1).gloss);
  assertClose([found.at(-1).end], [wanted.at(-1).end], 0.2);
});

test("a taught sign is known beside the build's own, if it has templates", async () => {
  const heard = async (frames) => {
    const pushes = await Promise.all([
      ...frames.map((f) => recognizer.push(f)),
      recognizer.flush(),
    ]);
    return pushes.flat().map(({ gloss }) => gloss);
  };
  if (!recognizer.about.teachable) {
    return assert.rejects(
      recognizer.teach([{ id: "a", gloss: "A" }]),
      /A: This build has no templates/,
    );
  }
  const upsideDown = (row) =>
    row.map((value, n) => (n >= 162 && n % 3 === 1 ? 0.9 - value : value));
  const odd = clip.slice(0, 22).map(upsideDown);
  const landmarks = Float32Array.from(odd.flatMap((row) => [...row]));
  const before = await heard(clip);
  await recognizer.teach([{ id: "a", gloss: "NEW", landmarks }]);
  assert.deepEqual(await heard(odd), ["NEW"]);
  assert.deepEqual(await heard(clip), before);
  await recognizer.teach([{ id: "a", gloss: "", landmarks }]);
  assert.deepEqual(await heard(odd), []);
});

test("bad frames and times are refused", async () => {
  await assert.rejects(
    recognizer.push({ data: new Uint8Array(5), width: 2, height: 2 }),
    /A frame is/,
  );
  await recognizer.push(clip[0], { time: 1 });
  await assert.rejects(recognizer.push(clip[0]), /with every frame/);
  await assert.rejects(recognizer.push(clip[0], { time: 34 }), /in seconds/);
  await assert.rejects(recognizer.push(clip[0], { time: 0 }), /must not go back/);
});
