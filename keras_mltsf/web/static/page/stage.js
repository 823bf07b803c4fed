/** The picture: the camera, a video's frames or a recorded sign, with the skeleton and hints. */

import { rowsOf } from "../runtime/numbers.js";
import { HANDS, ROW_VALUES, SHOULDERS } from "../runtime/tracking/layout.js";
import { find, write } from "./dom.js";
import { drawSkeleton, viewOf } from "./skeleton.js";

const HEIGHT = 720;
const HINT_AFTER_MILLISECONDS = 1500;

export class Stage {
  video = find("#video", HTMLVideoElement);
  #canvas = find("#canvas", HTMLCanvasElement);
  #context = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
  #fields;
  #lastBody = 0;
  #lastHand = 0;
  #playback = 0;

  /** @param {import("../runtime/build.js").Card["preprocessing"]} fields */
  constructor(fields) {
    this.#fields = fields;
  }

  /** Shows a text in place of any picture. @param {string} text */
  showIdle(text) {
    this.#show("#idle");
    write("#idle", text);
  }

  /** @param {boolean} mirrored for the eye only: the recogniser gets the frames as they are */
  showCamera(mirrored) {
    this.#show("#video", "#canvas");
    find("#stage").classList.toggle("mirrored", mirrored);
    this.#lastBody = this.#lastHand = performance.now();
    this.drawLive(null);
  }

  /** @param {Float32Array | null} landmarks of the camera's last frame */
  drawLive(landmarks) {
    if (this.video.hidden) return;
    const { videoWidth, videoHeight } = this.video;
    this.#clear(this.#fields.kind === "pixels" ? this.#fields.aspect : videoWidth / videoHeight);
    if (!landmarks) return;
    drawSkeleton(this.#context, landmarks);
    write("#hint", this.#hintFor(landmarks));
  }

  /** @param {ImageData} picture of a video file @param {Float32Array | null} landmarks */
  drawFrame(picture, landmarks) {
    this.#show("#canvas");
    find("#stage").classList.remove("mirrored");
    this.#clear(picture.width / picture.height, picture.height);
    this.#context.putImageData(picture, 0, 0);
    if (landmarks) drawSkeleton(this.#context, landmarks);
  }

  /** Plays landmarks over and over, until something else is shown. @param {Float32Array} landmarks */
  play(landmarks) {
    this.#show("#canvas");
    const rows = rowsOf(landmarks, ROW_VALUES);
    const view = viewOf(rows);
    let tick = 0;
    const draw = () => {
      this.#clear(1);
      drawSkeleton(this.#context, rows[tick++ % rows.length], view);
    };
    draw();
    this.#playback = setInterval(draw, 1000 / this.#fields.fps);
  }

  /** A word to the signer, who may stand far off. @param {string} text @param {"" | "count" | "live"} kind */
  cue(text, kind = "") {
    write("#cue", text);
    find("#cue").className = kind;
  }

  /** @param {number | null} share */
  progress(share) {
    const bar = find("#progress", HTMLProgressElement);
    bar.hidden = share === null;
    bar.value = share || 0;
  }

  /** @param {string[]} parts */
  #show(...parts) {
    clearInterval(this.#playback);
    write("#hint", "");
    for (const part of ["#idle", "#video", "#canvas"]) find(part).hidden = !parts.includes(part);
  }

  /** @param {number} aspect */
  #clear(aspect, height = HEIGHT) {
    const width = Math.round(height * aspect) || height;
    if (this.#canvas.width !== width || this.#canvas.height !== height) {
      Object.assign(this.#canvas, { width, height });
      find("#stage").style.setProperty("--aspect", String(width / height));
    }
    this.#context.clearRect(0, 0, width, height);
  }

  /** @param {Float32Array} landmarks */
  #hintFor(landmarks) {
    const now = performance.now();
    /** @param {number} point */
    const isSeen = (point) => Number.isFinite(landmarks[3 * point]);
    if (SHOULDERS.every(isSeen)) this.#lastBody = now;
    if (HANDS.some(isSeen)) this.#lastHand = now;
    if (now - this.#lastHand < HINT_AFTER_MILLISECONDS) return "";
    if (now - this.#lastBody < HINT_AFTER_MILLISECONDS) return "No raised hand in view.";
    return "No signer in view. Face the camera, in good light.";
  }
}
