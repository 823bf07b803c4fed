/** Stands in for LiteRT.js's own loader, which cannot run in a module worker. */

import { download } from "./download.js";

/** The files of the engine that suits this browser, once it has loaded. @type {string[]} */
export const engineFiles = [];

/** @param {new (module: unknown) => unknown} LiteRt @param {string} script */
export async function createWasmLib(LiteRt, script) {
  // Hosts often send WebAssembly uncompressed, at three times the size, so it is stored packed.
  const packed = script.replace(/js$/, "packed");
  const threads = script.includes("threaded_internal") ? [script.replace(/js$/, "thread.js")] : [];
  // A thread whose script is missing would be awaited for ever, so that is fetched first.
  const downloads = Promise.all([packed, ...threads].map((url) => download(new URL(url))));
  const [glue, [bytes]] = await Promise.all([import(script), downloads]);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const wasmBinary = await new Response(stream).arrayBuffer();
  const settings = { wasmBinary, mainScriptUrlOrBlob: threads[0], print() {}, printErr() {} };
  const module = await glue.default(settings);
  engineFiles.push(script, packed, ...threads);
  return new LiteRt(module);
}
