/** The download: a ZIP file of landmark arrays, with a manifest that `mltsf teach` reads. */

import { csvFormatRows, csvParseRows } from "../lib/d3-dsv.js";
import { strToU8, unzipSync, zipSync } from "../lib/fflate.js";
import { InputError } from "../runtime/errors.js";
import { readArray, writeArray } from "../runtime/npy.js";
import { sum } from "../runtime/numbers.js";
import { POINTS, ROW_VALUES } from "../runtime/tracking/layout.js";
import { quoted } from "./dom.js";
import { asGloss } from "./glosses.js";
import { MOST_EXAMPLES, MOST_SECONDS, newExample } from "./library.js";

/** @import {Example} from "./storage.js" */

const MANIFEST = "manifest.csv";
const HEADER = ["id", "path", "glosses", "fps"];
const MOST_MEGABYTES = 200;

/** @param {Example[]} examples */
export function pack(examples) {
  /** @type {Record<string, Uint8Array>} */
  const files = {};
  const rows = examples.map(({ gloss, landmarks, fps }, index) => {
    const id = `example-${String(index + 1).padStart(4, "0")}`;
    files[`${id}.npy`] = writeArray([landmarks.length / ROW_VALUES, POINTS, 3], landmarks);
    // An apostrophe keeps a spreadsheet from running a name, and reading removes it.
    return [id, `${id}.npy`, gloss.replace(/^[=+\-@']/, "'$&"), String(fps)];
  });
  files[MANIFEST] = strToU8(`\ufeff${csvFormatRows([HEADER, ...rows])}\n`);
  return new Blob([zipSync(files, { level: 0 }).slice()], { type: "application/zip" });
}

/** @param {File[]} chosen downloads, or else the files from inside one */
export async function unpack(chosen) {
  checkSize(sum(chosen.map(({ size }) => size)));
  const contents = await Promise.all(
    chosen.map(async (file) => new Uint8Array(await file.arrayBuffer())),
  );
  if (chosen.every(({ name }) => /\.(csv|npy)$/i.test(name))) {
    return examplesIn(new Map(chosen.map(({ name }, index) => [name, contents[index]])));
  }
  return chosen.flatMap(({ name }, index) => examplesIn(unzipped(name, contents[index])));
}

/** @param {number} bytes */
function checkSize(bytes) {
  if (bytes > MOST_MEGABYTES * 1e6)
    throw new InputError(`That is over the limit of ${MOST_MEGABYTES} MB.`);
}

/** @param {string} name @param {Uint8Array} content */
function unzipped(name, content) {
  let bytes = 0;
  /** @param {{originalSize: number}} file */
  function filter({ originalSize }) {
    bytes += originalSize;
    checkSize(bytes);
    return true;
  }
  try {
    return new Map(Object.entries(unzipSync(content, { filter })));
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`${quoted(name)} is damaged, or is not a ZIP file that this page wrote.`);
  }
}

/** @param {Map<string, Uint8Array>} files */
function examplesIn(files) {
  // Whoever packs a download again may put it in a folder.
  const manifests = [...files.keys()].filter((name) => name.split("/").at(-1) === MANIFEST);
  if (manifests.length !== 1) {
    throw new InputError(
      `Expected one ${MANIFEST} with its .npy files, as this page downloads them.`,
    );
  }
  const [header = [], ...rows] = rowsIn(files.get(manifests[0]));
  const columns = header.map((name) => name.toLowerCase());
  if (columns.filter(Boolean).sort().join() !== [...HEADER].sort().join()) {
    throw new InputError(
      `${MANIFEST} must have the columns ${HEADER.join()} and no others, parted by commas. ` +
        `It starts with ${quoted(header.join().slice(0, 60))}.`,
    );
  }
  if (!rows.length || rows.length > MOST_EXAMPLES) {
    throw new InputError(
      `${MANIFEST} has ${rows.length} rows. The page takes 1 to ${MOST_EXAMPLES}.`,
    );
  }
  const folder = manifests[0].slice(0, -MANIFEST.length);
  return rows.map((row, index) => {
    const [, path, gloss, fps] = HEADER.map((name) => row[columns.indexOf(name)] ?? "");
    try {
      if (row.some((cell, column) => cell && !columns[column]))
        throw new InputError("It has more cells than the header.");
      if (/\s/.test(gloss))
        throw new InputError("An example shows one sign, so its name has no space.");
      const name = asGloss(gloss.replace(/^'(?=[=+\-@'])/, ""));
      return newExample(
        name,
        landmarksIn(path, files.get(folder + path), Number(fps)),
        Number(fps),
      );
    } catch (error) {
      throw error instanceof InputError
        ? new InputError(`${MANIFEST}, row ${index + 2}: ${error.message}`)
        : error;
    }
  });
}

/** @param {Uint8Array | undefined} content */
function rowsIn(content) {
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(content);
  } catch {
    throw new InputError(`${MANIFEST} is not UTF-8 text. Save it as “CSV UTF-8”.`);
  }
  return csvParseRows(text)
    .map((row) => row.map((cell) => cell.trim()))
    .filter((row) => row.some(Boolean));
}

/** @param {string} path @param {Uint8Array | undefined} content @param {number} fps */
function landmarksIn(path, content, fps) {
  if (!content) throw new InputError(`${quoted(path)} is missing.`);
  if (!(fps >= 1 && fps <= 240)) throw new InputError("Its fps must be from 1 to 240.");
  const { shape, values } = readArray(content);
  if (shape.slice(1).join() !== `${POINTS},3`) {
    throw new InputError(
      `${quoted(path)} has the shape (${shape.join(", ")}), not (frames, ${POINTS}, 3).`,
    );
  }
  if (shape[0] > MOST_SECONDS * fps)
    throw new InputError(`An example lasts at most ${MOST_SECONDS} seconds.`);
  return values;
}
