/** Opening a camera, or saying why not. */

import { InputError } from "../runtime/errors.js";

const MISSING = "No camera was found. Connect one, or choose a video.";
/** @type {Record<string, string>} */
const CAUSES = {
  NotAllowedError: "The camera was refused. Allow it in this site’s settings, or choose a video.",
  NotFoundError: MISSING,
  OverconstrainedError: MISSING,
  NotReadableError: "The camera is busy. Close the other app that uses it, then try again.",
};

/** @param {"user" | "environment"} facingMode */
export async function openCamera(facingMode) {
  if (!navigator.mediaDevices?.getUserMedia) throw new InputError(MISSING);
  try {
    const video = { facingMode, width: 960, height: 720, frameRate: 30 };
    return await navigator.mediaDevices.getUserMedia({ video, audio: false });
  } catch (error) {
    const { name, message } = /** @type {Error} */ (error);
    throw new InputError(CAUSES[name] ?? `The camera could not be started: ${message}`);
  }
}

export async function countCameras() {
  const devices = await navigator.mediaDevices.enumerateDevices();
  return devices.filter(({ kind }) => kind === "videoinput").length;
}
