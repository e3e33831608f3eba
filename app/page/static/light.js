// Draws HDR light on an ordinary canvas, from the JPEGs of a preview.

import { luma } from "./thumbnails.js";

/** One colour for each stop above white; the last takes all the rest. */
export const STOP_COLOURS = [
  [70, 80, 220], [30, 160, 230], [40, 200, 150], [190, 225, 50],
  [255, 170, 30], [245, 70, 50], [255, 130, 235],
];
const JPEG_NOISE_STOPS = 0.12;

const decode = (signal) => (signal <= 0.04045 ? signal / 12.92 : ((signal + 0.055) / 1.055) ** 2.4);
const encode = (light) => (light <= 0.0031308 ? light * 12.92 : 1.055 * light ** (1 / 2.4) - 0.055);

const jpeg = (base64) =>
  base64 && new Blob([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], { type: "image/jpeg" });

export function lightOf(preview) {
  const [picture, gain, level, photo] = [preview.picture, preview.gain, preview.level, preview.photo].map(jpeg);
  return { ...preview, picture, gain, level, photo };
}

export async function bitmapsOf({ picture, gain, level, stops }) {
  [picture, gain, level] = await Promise.all([picture, gain, level].map((blob) => blob && createImageBitmap(blob)));
  return { picture, gain, level, stops };
}

/** Only the visible part is worked on, so the cost does not grow with the image. */
export function paint(canvas, bitmaps, box, { view, exposure }) {
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const [shade, above] = view === "above" ? [falseColour, bitmaps.level] : [expose, bitmaps.gain];
  const [codes, picture] = [above, bitmaps.picture].map((bitmap) => {
    context.clearRect(0, 0, canvas.width, canvas.height);
    context.imageSmoothingQuality = "medium";
    if (bitmap) context.drawImage(bitmap, ...box);
    return context.getImageData(0, 0, canvas.width, canvas.height);
  });
  shade(picture.data, codes.data, bitmaps.stops / 255, exposure);
  context.putImageData(picture, 0, 0);
}

function expose(pixels, gains, stopsPerCode, exposure) {
  const table = new Uint8ClampedArray(256 * 256);
  for (let i = 0; i < table.length; i++) {
    table[i] = 255 * encode(decode((i & 255) / 255) * 2 ** ((i >> 8) * stopsPerCode + exposure));
  }
  for (let i = 0; i < pixels.length; i += 4) {
    for (let c = i; c < i + 3; c++) pixels[c] = table[(gains[c] << 8) | pixels[c]];
  }
}

function falseColour(pixels, levels, stopsPerCode) {
  for (let i = 0; i < pixels.length; i += 4) {
    const stops = levels[i] * stopsPerCode;
    if (stops > JPEG_NOISE_STOPS) {
      pixels.set(STOP_COLOURS[Math.min(Math.floor(stops), STOP_COLOURS.length - 1)], i);
    } else {
      pixels[i] = pixels[i + 1] = pixels[i + 2] = 0.6 * luma(pixels, i);
    }
  }
}
