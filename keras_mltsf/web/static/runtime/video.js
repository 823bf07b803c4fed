/** The frames of a video file, decoded by the browser. */

import * as media from "../lib/mediabunny.js";
import { pixelsOf } from "./canvas.js";
import { InputError } from "./errors.js";

/** A video that stops so much sooner than it says has lost its end. */
const MISSING_SECONDS = 0.5;

/**
 * Upright frames with square pixels, timed from the first. Each can be loaded until the frame
 * after the next is asked for, and the last one until `close`.
 * @param {Blob} file
 */
export async function openVideo(file) {
  if (typeof VideoDecoder === "undefined") {
    throw new InputError("This browser cannot read video files. Update it, or use the camera.");
  }
  const input = new media.Input({ source: new media.BlobSource(file), formats: media.ALL_FORMATS });
  const track = await input.getPrimaryVideoTrack().catch(() => {
    throw new InputError("It is damaged, or is no MP4, MOV, WebM or MKV video.");
  });
  if (!track) throw new InputError("It is damaged, or holds no video that this browser can read.");
  if (!(await track.canDecode())) {
    const codec = (await track.getCodec())?.toUpperCase() ?? "its codec";
    throw new InputError(`This browser cannot decode ${codec}. Save the video as H.264.`);
  }
  const origin = Math.max(0, await track.getFirstTimestamp());
  const seconds = ((await promisedEnd(input, track)) ?? (await track.computeDuration())) - origin;
  const sink = new media.VideoSampleSink(track);
  /** @type {media.VideoSample[]} */
  const held = [];

  async function* frames() {
    let time = 0;
    let end = 0;
    try {
      for await (const sample of sink.samples(origin)) {
        if (held.push(sample) > 2) held.shift()?.close();
        const { displayWidth: width, displayHeight: height } = sample;
        time = Math.max(time, sample.timestamp - origin);
        end = time + sample.duration;
        const load = () => pixelsOf(width, height, (context) => sample.draw(context, 0, 0));
        yield { time, end, load };
      }
    } catch {
      throw new InputError(`It is damaged after ${end.toFixed(1)} s.`);
    }
    if (!held.length || end < seconds - MISSING_SECONDS) {
      throw new InputError(
        `It is cut off: it stops at ${end.toFixed(1)} s of ${seconds.toFixed(1)} s.`,
      );
    }
  }

  function close() {
    for (const sample of held) sample.close();
    input.dispose();
  }

  return { seconds, frames, close };
}

/** What the file says of its length, if that is the video's own. @param {media.Input} input @param {media.InputVideoTrack} track */
async function promisedEnd(input, track) {
  const hasOwn = (await input.getFormat()) instanceof media.IsobmffInputFormat;
  const isAlone = (await input.getTracks()).length === 1;
  return hasOwn || isAlone ? track.getDurationFromMetadata() : null;
}
