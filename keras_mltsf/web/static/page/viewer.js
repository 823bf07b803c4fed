/** Running the recogniser on the camera or on a file, one at a time. */

import { InputError } from "../runtime/errors.js";
import { HANDS } from "../runtime/tracking/layout.js";
import { countCameras, openCamera } from "./camera.js";
import { find, onClick, onFiles, quoted, report, say, write } from "./dom.js";
import { Meter } from "./meter.js";
import { Stage } from "./stage.js";
import { Transcript } from "./transcript.js";

/** @import {Sight} from "../runtime/session.js" */

export class Viewer {
  /** While it is set it gets each tick, and glosses are not shown. @type {((sight: Sight) => void) | null} */
  recorder = null;
  transcript = new Transcript();
  /** What the stage says while nothing runs. */
  invitation = "";
  #recognizer;
  #meter;
  /** @type {"user" | "environment"} */
  #facing = "user";
  #mirrored = true;
  /** @type {{kind: "camera" | "file", controller: AbortController, done: Promise<unknown>} | null} */
  #running = null;
  /** @type {(sight: Sight) => void} */
  #see = () => {};

  /** @param {import("../runtime/worker-recognizer.js").WorkerRecognizer} recognizer */
  constructor(recognizer) {
    this.#recognizer = recognizer;
    this.#meter = new Meter(recognizer.about);
    this.stage = new Stage(recognizer.about.preprocessing);
    recognizer.onSight = (sight) => {
      this.#see(sight);
      this.recorder?.(sight);
    };
    onClick("#camera", () => (this.#running ? this.stop() : this.startCamera()));
    onClick("#switch", async () => {
      this.#facing = this.#facing === "user" ? "environment" : "user";
      await this.stop();
      await this.startCamera();
    });
    onFiles("#choose", "#video-file", ([file]) => this.read(file));
    this.stage.progress(null);
  }

  get isRunning() {
    return this.#running !== null;
  }

  get hasCamera() {
    return this.#running?.kind === "camera";
  }

  /** Shows the camera if it runs, and otherwise what to do next. */
  restore() {
    this.stage.cue("");
    if (this.hasCamera) this.stage.showCamera(this.#mirrored);
    else this.stage.showIdle(this.invitation);
  }

  /** Resolves once the camera shows, or has been stopped before that. */
  async startCamera() {
    if (this.hasCamera) return this.restore();
    return new Promise((resolve, reject) => {
      let onError = reject;
      const started = () => {
        onError = report;
        resolve(undefined);
      };
      this.#run("camera", (signal) => this.#watch(signal, started))
        .then(resolve, (error) => onError(error))
        .finally(() => this.isRunning || this.restore());
    });
  }

  /** Resolves to whether the file was read to its end. @param {File} file */
  async read(file) {
    try {
      await this.#run("file", (signal) => this.#transcribe(file, signal));
      return true;
    } catch (error) {
      if (!this.isRunning) this.restore();
      if (error instanceof Error && error.name === "AbortError") return false;
      throw error instanceof InputError
        ? new InputError(`${quoted(file.name)}: ${error.message}`)
        : error;
    }
  }

  async stop() {
    while (this.#running) {
      this.#running.controller.abort();
      await this.#running.done;
    }
  }

  /** @param {"camera" | "file"} kind @param {(signal: AbortSignal) => Promise<void>} job */
  async #run(kind, job) {
    while (this.#running) await this.stop();
    const controller = new AbortController();
    write("#camera", kind === "camera" ? "Stop camera" : "Stop reading");
    this.transcript.newLine();
    const work = job(controller.signal).finally(() => {
      this.#running = null;
      write("#camera", "Start camera");
      this.stage.progress(null);
    });
    this.#running = { kind, controller, done: work.catch(() => {}) };
    return work;
  }

  /** @param {AbortSignal} signal @param {() => void} onStart */
  async #watch(signal, onStart) {
    const { video } = this.stage;
    this.stage.showIdle("Waiting for the camera…");
    const stream = await openCamera(this.#facing);
    const [track] = stream.getVideoTracks();
    const awake = navigator.wakeLock?.request().catch(() => null); // a signer touches nothing
    try {
      track.onended = () => {
        say("The camera was disconnected.", true);
        this.stop();
      };
      video.srcObject = stream;
      await video.play();
      this.#mirrored = track.getSettings().facingMode !== "environment";
      write("#switch", this.#facing === "user" ? "Back camera" : "Front camera");
      find("#switch").hidden = (await countCameras()) < 2;
      this.#see = ({ landmarks, skipped }) => skipped || this.stage.drawLive(landmarks);
      this.restore();
      onStart();
      this.#meter.start();
      for await (const { glosses, milliseconds } of this.#recognizer.watch(video, signal)) {
        this.#meter.count(milliseconds);
        this.#caption(glosses);
      }
    } finally {
      track.stop();
      video.srcObject = null;
      awake?.then((lock) => lock?.release());
      find("#switch").hidden = true;
      this.#caption(await this.#recognizer.flush());
    }
  }

  /** @param {File} file @param {AbortSignal} signal */
  async #transcribe(file, signal) {
    /** @type {Float32Array | null} */
    let landmarks = null;
    let frames = 0;
    let sawHand = false;
    this.#see = (sight) => {
      ({ landmarks } = sight);
      frames += 1;
      sawHand ||= HANDS.some((hand) => !Number.isNaN(landmarks?.[3 * hand]));
    };
    this.stage.showIdle(`Reading ${quoted(file.name)}…`);
    this.stage.progress(0);
    this.#meter.start();
    const found = await this.#recognizer.transcribe(file, {
      signal,
      onProgress: ({ share, glosses, picture }) => {
        this.stage.progress(share);
        if (picture) this.stage.drawFrame(picture, landmarks);
        this.#caption(glosses);
      },
    });
    this.#meter.finishFile(frames);
    if (!found.length && !this.recorder) {
      say(`No ${sawHand ? "known sign" : "raised hand"} was found in ${quoted(file.name)}.`, true);
    }
  }

  /** @param {import("../runtime/decoding/emissions.js").Gloss[]} glosses */
  #caption(glosses) {
    if (!this.recorder) this.transcript.add(glosses);
  }
}
