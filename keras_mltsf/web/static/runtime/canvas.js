/** Reading the pixels of whatever a browser can draw. */

/** @type {OffscreenCanvasRenderingContext2D | undefined} */
let shared;

/**
 * @param {number} width @param {number} height
 * @param {(context: OffscreenCanvasRenderingContext2D) => void} draw
 */
export function pixelsOf(width, height, draw) {
  if (shared?.canvas.width !== width || shared.canvas.height !== height) {
    const options = { alpha: false, willReadFrequently: true };
    shared = /** @type {OffscreenCanvasRenderingContext2D} */ (
      new OffscreenCanvas(width, height).getContext("2d", options)
    );
  }
  draw(shared);
  return shared.getImageData(0, 0, width, height);
}
