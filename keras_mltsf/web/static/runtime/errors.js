/** Something is wrong with what was given, and the message says what. */
export class InputError extends Error {
  name = "InputError";
}
