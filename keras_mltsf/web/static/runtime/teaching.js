/** From the landmarks of one sign to the poses that stand for it, as `mltsf teach` does it. */

import { InputError } from "./errors.js";
import { LandmarkFrontEnd } from "./landmarks.js";
import { max, mean, round, rowsOf } from "./numbers.js";
import { poseOf, Stream } from "./stream.js";
import { HANDS, mirrored, ROW_VALUES } from "./tracking/layout.js";

/** @import {Build} from "./build.js" */

/** How far the higher hand is raised: 0 if both hang. @param {Float32Array} pose */
export function raisedIn(pose) {
  return Math.max(pose[0], pose[pose.length / 2]);
}

/**
 * A sign's poses as it was signed, and mirrored.
 * @param {Build} build @param {Float32Array} landmarks rows end to end, at the build's rate
 * @returns {Promise<Float32Array[][]>}
 */
export async function chainsOf(build, landmarks) {
  const { preprocessing, templates } = build.card;
  const { raised_share, trimmed_share, pose_spacing, max_sign_seconds } = build.constants;
  if (!templates || preprocessing.kind !== "landmarks") {
    throw new InputError("This build has no templates, so it cannot be taught.");
  }
  if (!(landmarks instanceof Float32Array) || landmarks.length % ROW_VALUES) {
    throw new InputError("An example is a Float32Array of 75 landmarks of 3 values a frame.");
  }
  const frontEnd = new LandmarkFrontEnd(build, preprocessing);
  const frames = [];
  for (const row of rowsOf(landmarks, ROW_VALUES)) {
    await frontEnd.see(row);
    frames.push(frontEnd.next());
  }
  if (!frames.some((frame) => HANDS.some((hand) => frame[3 * hand]))) {
    throw new InputError("No hand was found.");
  }
  const own = await posesOf(build, frames);
  const raised = own.map(raisedIn);
  const least = raised_share * max(raised);
  if (!least) throw new InputError("No hand was raised.");
  const first = raised.findIndex((value) => value >= least);
  const end = raised.findLastIndex((value) => value >= least) + 1;
  const trim = round(trimmed_share * (end - first));
  const sides = [own, await posesOf(build, frames.map(mirrored))];
  const spans = sides.map((poses) => poses.slice(first + trim, end - trim));
  const starts = poseStarts(spans[0], pose_spacing);
  if (starts.length > max_sign_seconds * preprocessing.fps) {
    throw new InputError(`A sign lasts at most ${max_sign_seconds} seconds.`);
  }
  return spans.map((span) =>
    starts.map((start, index) => Float32Array.from(mean(span.slice(start, starts[index + 1])))),
  );
}

/** @param {Build} build @param {Float32Array<ArrayBuffer>[]} frames */
async function posesOf(build, frames) {
  const stream = new Stream(build, null);
  const poses = [];
  for (const frame of frames) poses.push(poseOf(build, await stream.encode(frame)));
  return poses;
}

/** Frames that lie close together make one pose. @param {Float32Array[]} frames @param {number} spacing */
function poseStarts(frames, spacing) {
  const starts = [0];
  let total = frames[0];
  for (let index = 1; index < frames.length; index++) {
    const count = index - starts[starts.length - 1];
    const frame = frames[index];
    if (Math.hypot(...frame.map((value, n) => value - total[n] / count)) < spacing) {
      total = total.map((value, n) => value + frame[n]);
    } else {
      starts.push(index);
      total = frame;
    }
  }
  return starts;
}
