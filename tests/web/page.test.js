import assert from "node:assert/strict";
import { File } from "node:buffer";
import { test } from "node:test";
import { cases, load } from "./harness.js";

const { pack, unpack } = await load("page/archive");
const { asGloss } = await load("page/glosses");
const { Take } = await load("page/take");
const { strToU8, unzipSync, zipSync } = await load("lib/fflate");

const landmarks = Float32Array.from({ length: 450 }, (_, n) => (n % 7 ? n : Number.NaN));
const examples = ["=1+1", '"a",b', "'", "ขอบคุณ"].map((gloss) => ({ gloss, landmarks, fps: 15 }));
const files = unzipSync(new Uint8Array(await pack(examples).arrayBuffer()));
const zipped = (contents) => [new File([zipSync(contents)], "signs.zip")];

test("names are spelled as Python spells them", () => {
  for (const [name, gloss] of Object.entries(cases.names)) assert.equal(asGloss(name), gloss);
  assert.throws(() => asGloss(" \u200b"), /Give the sign a name/);
});

test("a download loads as it is, unpacked, or packed again in a folder", async () => {
  const entries = Object.entries(files);
  const nested = Object.fromEntries(entries.map(([name, bytes]) => [`signs/${name}`, bytes]));
  for (const chosen of [
    zipped(files),
    entries.map(([name, bytes]) => new File([bytes], name)),
    zipped(nested),
  ]) {
    const found = await unpack(chosen);
    assert.deepEqual(
      found.map(({ gloss, landmarks, fps }) => ({ gloss, landmarks, fps })),
      examples,
    );
  }
  assert.match(new TextDecoder().decode(files["manifest.csv"]), /,'=1\+1,/);
});

test("a spreadsheet may reorder the columns and add empty ones", async () => {
  const manifest = strToU8("Glosses,FPS,id,path,\r\nA,15,a,example-0001.npy,\r\n,,,,\r\n");
  const [example, ...rest] = await unpack(zipped({ ...files, "manifest.csv": manifest }));
  assert.deepEqual([example.gloss, example.landmarks, rest], ["A", landmarks, []]);
});

test("a bad download is refused with its cause", async () => {
  const manifest = (text) => ({ "manifest.csv": strToU8(`id,path,glosses,fps${text}`) });
  const causes = [
    [{ "example-0002.npy": files["example-0002.npy"].slice(0, 999) }, /row 3: The file is cut off/],
    [{ "example-0001.npy": strToU8("text") }, /row 2: The file is not a NumPy array/],
    [{ "manifest.csv": Uint8Array.of(0xff) }, /not UTF-8/],
    [manifest("\na,gone.npy,A,15"), /gone\.npy.* is missing/],
    [manifest("\na,example-0001.npy,A B,15"), /one sign/],
    [manifest("\na,example-0001.npy,A,"), /fps must be/],
    [manifest(",end\na,example-0001.npy,A,15,1"), /must have the columns/],
  ];
  for (const [change, cause] of causes)
    await assert.rejects(unpack(zipped({ ...files, ...change })), cause);
  await assert.rejects(unpack([new File(["text"], "a.zip")]), /is damaged, or is not a ZIP/);
});

test("a take ends when the hands are down again, and fills skipped ticks", () => {
  const take = new Take(10);
  for (let tick = 0; !take.isOver; tick++) {
    const skipped = tick === 12 || tick === 13;
    take.push({
      landmarks: Float32Array.of(skipped ? 11 : tick),
      raised: tick >= 10 && tick < 15,
      skipped,
    });
  }
  assert.deepEqual(
    [...take.landmarks()],
    Array.from({ length: 15 }, (_, n) => 7 + n),
  );
});
