/** Teaching a sign: its name, the countdown, the recording, and keeping or redoing it. */

import { InputError } from "../runtime/errors.js";
import { joined } from "../runtime/numbers.js";
import { attempt, enable, find, onFiles, quoted, report, say, write } from "./dom.js";
import { asGloss } from "./glosses.js";
import { MOST_SECONDS, newExample } from "./library.js";
import { Take } from "./take.js";

const COUNTDOWN = 3;
const BUTTONS = ["done", "keep", "redo", "discard"];

export class Teacher {
  #viewer;
  #library;
  #fps;
  #name = find("#name", HTMLInputElement);
  /** The button that was pressed since buttons were last offered. */
  #pressed = "";

  /**
   * @param {import("./viewer.js").Viewer} viewer @param {import("./library.js").Library} library
   * @param {number} fps
   */
  constructor(viewer, library, fps) {
    this.#viewer = viewer;
    this.#library = library;
    this.#fps = fps;
    for (const name of BUTTONS) {
      find(`#${name}`).onclick = () => {
        this.#pressed = name;
      };
    }
    addEventListener("keydown", ({ key }) => {
      if (key === "Escape") this.#pressed = "discard";
    });
    find("#teach-form").onsubmit = (event) => {
      event.preventDefault();
      attempt(() => this.#teach(this.#name.value, null));
    };
    onFiles("#from-video", "#example-file", ([file]) =>
      this.#teach(this.#name.value.trim() || file.name.replace(/\.\w+$/, ""), file),
    );
    find("#teach").hidden = false;
  }

  /** @param {string} name @param {File | null} file or else the camera */
  async #teach(name, file) {
    this.#name.focus();
    const gloss = asGloss(name);
    this.#setBusy(true);
    try {
      let answer = "redo";
      while (answer === "redo") {
        this.#viewer.recorder = () => {};
        this.#viewer.transcript.newLine();
        const landmarks = await (file ? this.#read(file) : this.#record());
        this.#viewer.recorder = () => {};
        answer = landmarks ? await this.#review(gloss, landmarks, !file) : "discard";
      }
      if (answer === "keep") this.#name.value = "";
    } finally {
      await this.#library.teach().catch(report); // without an example that was not kept
      this.#setBusy(false);
    }
  }

  /** @param {boolean} busy */
  #setBusy(busy) {
    find("#sources").hidden = busy;
    find("#recording").hidden = !busy;
    enable("#teach-fields", !busy);
    enable("#library-fields", !busy);
    find("#viewer").scrollIntoView({ block: "nearest" });
    if (busy) return;
    this.#viewer.recorder = null;
    this.#viewer.restore();
    find("#record").focus({ preventScroll: true }); // a phone's keyboard would hide the camera
  }

  async #record() {
    const viewer = this.#viewer;
    this.#offer("discard");
    await viewer.startCamera();
    const goesOn = () => viewer.hasCamera && !this.#pressed;
    for (let count = COUNTDOWN; count && goesOn(); count--) {
      viewer.stage.cue(String(count), "count");
      const end = performance.now() + 1000;
      await until(() => performance.now() >= end || !goesOn());
    }
    if (!goesOn()) return null;
    const take = new Take(this.#fps);
    this.#offer("done", "discard");
    viewer.stage.cue("Sign now", "live");
    viewer.recorder = (sight) => {
      if (!take.isOver) take.push(sight);
      if (take.hasBegun) viewer.stage.cue("Recording", "live");
    };
    await until(() => take.isOver || !goesOn());
    return this.#pressed === "discard" || !viewer.hasCamera ? null : take.landmarks();
  }

  /** @param {File} file */
  async #read(file) {
    /** @type {Float32Array[]} */
    const rows = [];
    const isTooLong = () => rows.length > MOST_SECONDS * this.#fps;
    this.#offer("discard");
    await this.#viewer.stop();
    this.#viewer.recorder = ({ landmarks }) => {
      if (landmarks) rows.push(landmarks);
      if (this.#pressed || isTooLong()) this.#viewer.stop();
    };
    const isWhole = await this.#viewer.read(file);
    if (isTooLong()) throw new InputError(`An example lasts at most ${MOST_SECONDS} seconds.`);
    return isWhole ? joined(rows) : null;
  }

  /** Plays an example back, and returns what the user chose. @param {string} gloss @param {Float32Array} landmarks @param {boolean} canRedo */
  async #review(gloss, landmarks, canRedo) {
    const example = newExample(gloss, landmarks, this.#fps);
    await this.#library.teach([example]);
    this.#viewer.stage.play(landmarks);
    this.#viewer.stage.cue(`Keep ${quoted(gloss)}?`);
    this.#offer("keep", ...(canRedo ? ["redo"] : []), "discard");
    await until(() => Boolean(this.#pressed));
    const answer = this.#pressed;
    if (answer === "keep") {
      const added = await this.#library.add([example]);
      if (!this.#library.unsaved)
        say(added ? `Learned ${quoted(gloss)}.` : "That example is known already.");
    }
    return answer;
  }

  /** Shows these buttons, with the focus on the first. @param {string[]} names */
  #offer(...names) {
    this.#pressed = "";
    for (const name of BUTTONS) find(`#${name}`).hidden = !names.includes(name);
    write("#discard", names.includes("keep") ? "Discard" : "Cancel");
    find(`#${names[0]}`).focus();
  }
}

/** @param {() => boolean} condition */
async function until(condition) {
  while (!condition()) await new Promise((wake) => setTimeout(wake, 30));
}
