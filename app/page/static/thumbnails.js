// Small copies of any image that the browser can decode.

import { element } from "./dom.js";

export const GREY_SIZE = [48, 32];

async function shrunk(blob, size) {
  const bitmap = await createImageBitmap(blob, { ...size, resizeQuality: "medium" });
  const context = element("canvas", { width: bitmap.width, height: bitmap.height }).getContext("2d");
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  return context;
}

/** As a data URL, which can be stored. */
export async function thumbnailOf(blob, resizeWidth = 200) {
  return (await shrunk(blob, { resizeWidth })).canvas.toDataURL("image/jpeg", 0.7);
}

/** The luma, row by row, at `GREY_SIZE`. */
export async function greyOf(blob) {
  const [resizeWidth, resizeHeight] = GREY_SIZE;
  const { data } = (await shrunk(blob, { resizeWidth, resizeHeight })).getImageData(0, 0, ...GREY_SIZE);
  return Array.from({ length: data.length / 4 }, (_, i) => luma(data, 4 * i));
}

export const luma = (pixels, at) => 0.2126 * pixels[at] + 0.7152 * pixels[at + 1] + 0.0722 * pixels[at + 2];
