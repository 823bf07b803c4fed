/** A back-off n-gram model of glosses, from a card's ARPA text, which Python has checked. */

export const START = "<s>";
export const END = "</s>";
const UNKNOWN = "<unk>";
const NEVER = -99;
const UNSEEN = -7;

export class LanguageModel {
  order = 0;
  /** Each n-gram's log-probability and back-off weight, to base 10. @type {Map<string, number[]>} */
  #entries = new Map();

  /** @param {string} arpa */
  constructor(arpa) {
    for (const line of arpa.split("\n")) {
      const [first, ...rest] = line.trim().split(/\s+/);
      if (first === "\\end\\" && this.order) break;
      if (first.endsWith("-grams:")) {
        this.order = Number.parseInt(first.slice(1), 10);
      } else if (this.order && rest.length) {
        const gram = rest.slice(0, this.order).map((word) => (word === "<UNK>" ? UNKNOWN : word));
        const values = [first, rest[this.order] ?? 0].map(Number);
        this.#entries.set(
          gram.join(" "),
          values.map((value) => (Number.isNaN(value) ? NEVER : Math.max(value, NEVER))),
        );
      }
    }
  }

  /** As a natural logarithm. @param {string[]} history @param {string} gloss */
  logProb(history, gloss) {
    const words = [...history, gloss].slice(-this.order);
    let gram = words.map((word) => (this.#entries.has(word) ? word : UNKNOWN));
    let penalty = 0;
    while (true) {
      const entry = this.#entries.get(gram.join(" "));
      if (entry || gram.length === 1) return (penalty + (entry?.[0] ?? UNSEEN)) * Math.LN10;
      penalty += this.#entries.get(gram.slice(0, -1).join(" "))?.[1] ?? 0;
      gram = gram.slice(1);
    }
  }
}
