/** The worker's side of a `WorkerRecognizer`. */

import { pixelsOf } from "./canvas.js";
import { Recognizer } from "./recognizer.js";

/** @import {Progress, PushOptions} from "./recognizer.js" */

const PREVIEW_MILLISECONDS = 100;

/** @type {Recognizer} */
let recognizer;
/** @type {Map<number, AbortController>} */
const running = new Map();

/** Each takes the call's number first. @type {Record<string, (id: number, ...args: any[]) => unknown>} */
const methods = {
  async load(id, folder, options) {
    /** @param {number} progress */
    const onProgress = (progress) => postMessage({ id, progress });
    recognizer = await Recognizer.load(folder, { ...options, onProgress });
    recognizer.onSight = (sight) => postMessage({ sight });
    return recognizer.about;
  },

  /** @param {import("./session.js").Frame | ImageBitmap} frame @param {PushOptions} options */
  push(_, frame, options) {
    if (!(frame instanceof ImageBitmap)) return recognizer.push(frame, options);
    const picture = pixelsOf(frame.width, frame.height, (context) =>
      context.drawImage(frame, 0, 0),
    );
    frame.close();
    return recognizer.push(picture, options);
  },

  async transcribe(id, file) {
    const controller = new AbortController();
    let shown = -Infinity;
    /** @param {Progress} progress */
    function onProgress(progress) {
      const due = progress.picture && performance.now() - shown > PREVIEW_MILLISECONDS;
      if (due) shown = performance.now();
      if (due || progress.share === 1) postMessage({ id, progress });
      else if (progress.glosses.length)
        postMessage({ id, progress: { ...progress, picture: null } });
    }
    running.set(id, controller);
    try {
      return await recognizer.transcribe(file, { onProgress, signal: controller.signal });
    } finally {
      running.delete(id);
    }
  },

  abort: (_, call) => running.get(call)?.abort(),
  flush: () => recognizer.flush(),
  reset: () => recognizer.reset(),
  teach: (_, takes) => recognizer.teach(takes),
};

addEventListener("message", async ({ data: { id, method, args } }) => {
  try {
    postMessage({ id, result: await methods[method](id, ...args) });
  } catch (error) {
    const { name, message } = error instanceof Error ? error : new Error(String(error));
    postMessage({ id, error: { name, message } });
  }
});
