/** Sign-language video to glosses in a browser. docs/browser.md shows how to use it. */

export { InputError } from "./errors.js";
export { Recognizer } from "./recognizer.js";
export { WorkerRecognizer } from "./worker-recognizer.js";
