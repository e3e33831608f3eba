// The page's words for the service's names. A name that is not here is shown as it is.

import definitions from "./definitions.js";
import { INVERSE, TONEMAP } from "./settings.js";

const OPTIONS = {
  exposure: "Brightness",
  saturation: "Colour",
  metering: "Mood",
  strength: "HDR strength",
  headroom: "Brightest, in stops",
  stack: "Darker and brighter copies",
  max_size: "Longest side",
  reference: "Keep the view of",
  input_primaries: "File's colours",
  input_transfer: "File's curve",
};
const VALUES = {
  metering: { scene: "True to life", even: "Show everything" },
  white_balance: { none: "As shot", auto: "Remove cast" },
  metadata: { safe: "No location", all: "All", none: "None" },
  input_primaries: {
    bt709: "sRGB, BT.709", "display-p3": "Display P3", bt2020: "BT.2020", acescg: "ACEScg", "aces2065-1": "ACES2065-1",
  },
  input_transfer: { linear: "Linear", srgb: "sRGB", pq: "PQ", hlg: "HLG" },
};
const FORMATS = {
  [TONEMAP]: { png16: "PNG, 16 bits" },
  [INVERSE]: { tiff: "TIFF, linear", avif: "AVIF, PQ", jxl: "JPEG XL, PQ", png: "PNG, PQ" },
  any: { ultrahdr: "Ultra HDR JPEG", exr: "OpenEXR", hdr: "Radiance HDR", webp: "WebP" },
};
const CHOICES = {
  photo: { [TONEMAP]: "Brighten this photo", [INVERSE]: "Make it HDR" },
  gainMap: { [TONEMAP]: "Brighten this photo", [INVERSE]: "Keep its HDR" },
  bracket: { [TONEMAP]: "Finished picture", [INVERSE]: "HDR image" },
};

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export function signed(number) {
  const rounded = Number(number.toFixed(2));
  return rounded > 0 ? `+${rounded}` : `${rounded}`.replace("-", "−");
}

export function stops(number, digits = 1) {
  const rounded = Number(number.toFixed(digits));
  return `${signed(rounded)} ${Math.abs(rounded) === 1 ? "stop" : "stops"}`;
}

export const optionName = (name) => OPTIONS[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const valueName = (name, value) => VALUES[name]?.[value] ?? value;
export const formatName = (kind, format) => FORMATS[kind][format] ?? FORMATS.any[format] ?? format.toUpperCase();

export const pictureName = ({ names }) => (names.length > 1 ? `${names[0]} + ${names.length - 1} more` : names[0]);

/** What each kind of job does for this picture. An HDR image has only the one. */
export function choicesFor({ names, about }) {
  if (names.length > 1) return CHOICES.bracket;
  return about.hdr ? null : about.has_gain_map ? CHOICES.gainMap : CHOICES.photo;
}

export function resultName({ names, about }, kind) {
  if (kind === INVERSE) return "HDR";
  return names.length > 1 ? "Merged" : about.hdr ? "Finished" : "Brightened";
}

export function settingsSummary(picture) {
  const { kind, settings } = picture;
  const changed = Object.keys(definitions[kind].fields)
    .filter((name) => settings[kind][name] !== undefined)
    .map((name) => (name === "look" ? "Held look" : `${optionName(name)} ${valueName(name, settings[kind][name])}`));
  return [resultName(picture, kind), ...changed, formatName(kind, settings[kind].format)].join(" · ");
}
