/** A playing video's frames at a model's rate, for a reader that may be too slow for them all. */

/** @typedef {import("./build.js").Card["preprocessing"]} Fields */

/** A frame may wait so long. That evens out the slow frames, in which a hand is sought. */
const PATIENCE_MILLISECONDS = 200;

/**
 * Each comes with the time at which it was taken, and the ticks that were missed before it.
 * @param {HTMLVideoElement} video @param {Fields} fields @param {AbortSignal} signal
 */
export async function* liveFrames(video, fields, signal) {
  /** @type {{bitmap: Promise<ImageBitmap | null>, tick: number, time: number}[]} */
  const waiting = [];
  const period = 1000 / fields.fps;
  const origin = performance.now();
  const dropOldest = () => waiting.shift()?.bitmap.then((bitmap) => bitmap?.close());
  let wake = () => {};
  let timer = 0;

  /** @param {number} due the tick that the timer was set for */
  function take(due) {
    const time = performance.now();
    const tick = Math.max(due, Math.floor((time - origin) / period));
    while (waiting.length && time - waiting[0].time > PATIENCE_MILLISECONDS - period) dropOldest();
    // A video has no picture for a moment when a phone is turned.
    waiting.push({ bitmap: grab(video, fields).catch(() => null), tick, time });
    timer = setTimeout(take, origin + (tick + 1) * period - time, tick + 1);
    wake();
  }

  take(0);
  try {
    for (let next = 0; !signal.aborted; ) {
      const frame = waiting.shift();
      const bitmap = await (frame?.bitmap ??
        new Promise((resolve) => {
          wake = () => resolve(null);
        }));
      if (frame && bitmap) {
        const missed = Math.min(frame.tick - next, Math.ceil(fields.fps)); // filling takes time too
        next = frame.tick + 1;
        yield { bitmap: /** @type {ImageBitmap} */ (bitmap), missed, time: frame.time };
      }
    }
  } finally {
    clearTimeout(timer);
    while (waiting.length) dropOldest();
  }
}

/** @param {HTMLVideoElement} video @param {Fields} fields */
async function grab(video, fields) {
  if (fields.kind !== "pixels") return createImageBitmap(video);
  const { videoWidth, videoHeight } = video;
  const width = Math.min(videoWidth, videoHeight * fields.aspect);
  const height = width / fields.aspect;
  return createImageBitmap(
    video,
    (videoWidth - width) / 2,
    (videoHeight - height) / 2,
    width,
    height,
  );
}
