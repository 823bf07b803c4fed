/** The captions, and the transcript of all glosses. */

import { InputError } from "../runtime/errors.js";
import { enable, find, isolated, onClick, saveFile, say } from "./dom.js";

const CAPTIONS = 8;
const LINE_PAUSE_SECONDS = 3;

export class Transcript {
  #text = find("#transcript", HTMLTextAreaElement);
  #captions = find("#captions");
  /** When the line's last gloss ended. */
  #end = -Infinity;

  constructor() {
    this.#text.value = ""; // some browsers restore it
    onClick("#copy", async () => {
      await navigator.clipboard.writeText(this.#text.value).catch(() => {
        this.#text.select();
        throw new InputError(
          "The browser refused to copy. The transcript is selected: copy it yourself.",
        );
      });
      say("Copied the transcript.");
    });
    onClick("#save", () => {
      saveFile(
        "transcript.txt",
        new Blob([`${this.#text.value}\n`], { type: "text/plain;charset=utf-8" }),
      );
    });
    onClick("#clear", () => {
      this.#text.value = "";
      this.#text.focus();
      this.newLine();
      enable("#transcript-fields", false);
    });
  }

  get isEmpty() {
    return !this.#text.value;
  }

  /** For the next stream. */
  newLine() {
    this.#end = -Infinity;
    this.#captions.replaceChildren();
  }

  /** @param {import("../runtime/decoding/emissions.js").Gloss[]} glosses */
  add(glosses) {
    for (const { gloss, start, end } of glosses) {
      if (start - this.#end > LINE_PAUSE_SECONDS) this.newLine();
      const gap = this.#captions.children.length ? " " : "\n";
      this.#text.value += this.isEmpty ? gloss : gap + gloss;
      this.#text.scrollTop = this.#text.scrollHeight;
      this.#end = end;
      this.#captions.append(isolated(gloss));
      if (this.#captions.children.length > CAPTIONS) this.#captions.children[0].remove();
      enable("#transcript-fields", true);
    }
  }
}
