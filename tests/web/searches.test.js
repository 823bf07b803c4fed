import assert from "node:assert/strict";
import { test } from "node:test";
import { assertGlosses, cases, load, valuesOf } from "./harness.js";

const { Decoder } = await load("runtime/decoding/decoder");

for (const { card, constants, rows, glosses } of cases) {
  test(`the search for ${JSON.stringify(card.decoding)}`, () => {
    const decoder = new Decoder({ card, constants, poses: [] });
    const [search, timeline] = [decoder.search(), decoder.timeline()];
    const found = rows.map((row) => timeline.push(search.push(valuesOf(row)), search.settled));
    found.push(timeline.flush(search.flush(), rows.length * 0.16));
    assert.ok(glosses.flat().length > 5);
    assertGlosses(found, glosses, 2e-4);
  });
}
