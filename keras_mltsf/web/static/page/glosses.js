/** Names of signs, spelled as `keras_mltsf` spells them. */

import { InputError } from "../runtime/errors.js";

/** The name of a movement that is to get no gloss. */
export const NO_SIGN = "<none>";
const LONGEST = 100;
// The two joiners shape Persian, Indic scripts and emoji, so they go only beside plain ASCII.
const INVISIBLE =
  /(?!\p{Join_Control}|\p{Emoji_Component})\p{Cf}|(?<!\P{ASCII})\p{Join_Control}|\p{Join_Control}(?!\P{ASCII})/gu;

/** Spaces part the glosses of a label, so they become underscores. @param {string} text */
export function asGloss(text) {
  const words = text
    .replace(INVISIBLE, "")
    .normalize("NFC")
    .split(/[\s\p{Cc}]+/u);
  const gloss = words.filter(Boolean).join("_");
  if (!gloss) throw new InputError("Give the sign a name.");
  if (gloss.length > LONGEST) throw new InputError(`A name has at most ${LONGEST} characters.`);
  return gloss.toLowerCase() === NO_SIGN ? NO_SIGN : gloss;
}
