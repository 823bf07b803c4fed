/** The list of the user's signs, and what can be done with them. */

import { InputError } from "../runtime/errors.js";
import { pack, unpack } from "./archive.js";
import {
  attempt,
  counted,
  enable,
  find,
  messageOf,
  onClick,
  onFiles,
  quoted,
  saveFile,
  say,
  stamp,
  write,
} from "./dom.js";
import { asGloss } from "./glosses.js";

export class SignList {
  #library;
  /** Whether a download holds all that is not saved. */
  #downloaded = false;

  /** @param {import("./library.js").Library} library */
  constructor(library) {
    this.#library = library;
    onClick("#undo", async () => {
      const change = library.lastChange;
      await library.undo();
      if (!library.lastChange) find("#library-title").focus();
      this.#tell(`Undid ${change}.`);
    });
    onClick("#download", () => {
      saveFile("signs.zip", pack(library.examples));
      this.#downloaded = true;
    });
    onFiles("#load", "#archive-file", (files) => this.#load(files));
    addEventListener("beforeunload", (event) => {
      if (library.unsaved && !this.#downloaded) event.preventDefault();
    });
    find("#library").hidden = false;
  }

  /** Shows the library after a change. */
  update() {
    const { examples, lastChange, unsaved } = this.#library;
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const { gloss } of examples) counts.set(gloss, (counts.get(gloss) ?? 0) + 1);
    find("#signs").replaceChildren(
      ...[...counts].map(([gloss, count]) => this.#item(gloss, count)),
    );
    find("#no-signs").hidden = counts.size > 0;
    enable("#download", counts.size > 0);
    enable("#undo", Boolean(lastChange));
    find("#undo").title = lastChange ? `Undo ${lastChange}` : "";
    const warning = `${unsaved} Your latest changes last only while this page is open. Download your signs now.`;
    write("#unsaved", unsaved && warning);
    find("#unsaved").hidden = !unsaved;
    if (unsaved) say(warning, true);
    this.#downloaded = false;
  }

  /** News must not replace the warning of unsaved changes. @param {string} news */
  #tell(news) {
    if (!this.#library.unsaved) say(news);
  }

  /** @param {File[]} files */
  async #load(files) {
    try {
      const examples = await unpack(files);
      const added = await this.#library.add(examples);
      const known = examples.length - added;
      this.#tell(
        `Loaded ${counted(added, "example")}${known ? `, and had ${known} already` : ""}.`,
      );
    } catch (error) {
      throw new InputError(`Nothing was loaded. ${messageOf(error)}`);
    }
  }

  /** @param {string} gloss @param {number} count */
  #item(gloss, count) {
    const item = stamp("#sign");
    const [name, number, rename, remove] = ["bdi", "small", ".rename", ".delete"].map((part) =>
      find(part, HTMLElement, item),
    );
    name.textContent = gloss;
    number.textContent = counted(count, "example");
    rename.setAttribute("aria-label", `Rename ${gloss}`);
    remove.setAttribute("aria-label", `Delete ${gloss}`);
    rename.onclick = () => this.#edit(item, gloss);
    remove.onclick = () =>
      attempt(async () => {
        await this.#library.delete(gloss);
        find("#undo").focus();
        this.#tell(`Deleted ${quoted(gloss)}. Undo brings it back.`);
      });
    return item;
  }

  /** @param {HTMLElement} item @param {string} gloss */
  #edit(item, gloss) {
    const parts = [...item.children];
    const form = stamp("#renaming");
    const input = find("input", HTMLInputElement, form);
    function cancel() {
      item.replaceChildren(...parts);
      find(".rename", HTMLElement, item).focus();
    }
    form.onreset = cancel;
    form.onkeydown = ({ key }) => {
      if (key === "Escape") cancel();
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      attempt(async () => {
        const name = asGloss(input.value);
        if (name === gloss) return cancel();
        const joins = this.#library.examples.some((example) => example.gloss === name);
        await this.#library.rename(gloss, name);
        find("#undo").focus();
        this.#tell(`${joins ? "Joined" : "Renamed"} ${quoted(gloss)} to ${quoted(name)}.`);
      });
    };
    item.replaceChildren(form);
    input.value = gloss;
    input.focus();
    input.select();
  }
}
