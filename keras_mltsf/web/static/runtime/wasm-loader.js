/** Stands in for LiteRT.js's own loader, which cannot run in a module worker. */

import { download } from "./download.js";

/** The files of the engine that suits this browser, once it has loaded. @type {string[]} */
export const engineFiles = [];

/** @param {new (module: unknown) => unknown} LiteRt @param {string} script */
export async function createWasmLib(LiteRt, script) {
  // Hosts often send WebAssembly uncompressed, at three times the size, so it is stored packed.
  const packed = script.replace(/js$/, "packed");
  const [glue, bytes] = await Promise.all([import(script), download(new URL(packed))]);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const wasmBinary = await new Response(stream).arrayBuffer();
  engineFiles.push(script, packed);
  return new LiteRt(await glue.default({ wasmBinary, print() {}, printErr() {} }));
}
