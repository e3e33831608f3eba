// What is asked for a picture: for each kind of job, a format and the options that were changed.

import definitions from "./definitions.js";

export const TONEMAP = "tonemap";
export const INVERSE = "inverse-tonemap";

const OF_ONE_FILE = ["layer", "reference"];
const OF_ONE_FILE_TYPE = ["input_primaries", "input_transfer"];

/** `forPhotos` is the kind that the user has settled on for ordinary photos. */
export const defaults = () => ({ [TONEMAP]: { format: "jpeg" }, [INVERSE]: { format: "ultrahdr" }, forPhotos: null });

const ending = ({ names }) => names[0].split(".").pop().toLowerCase();

/** The settings of the picture `from`, less those that would misread the picture `to`. */
export function carried(from, to) {
  const settings = structuredClone(from.settings);
  const own = ending(from) === ending(to) ? OF_ONE_FILE : [...OF_ONE_FILE, ...OF_ONE_FILE_TYPE];
  for (const kind of [TONEMAP, INVERSE]) {
    for (const name of own) settings[kind][name] = to.settings?.[kind][name];
  }
  if (to.about?.layers.includes(from.settings[TONEMAP].layer)) settings[TONEMAP].layer = from.settings[TONEMAP].layer;
  return settings;
}

/** What is said of the file itself holds for both kinds of job. */
export function set(settings, kind, name, value) {
  const isOfFile = [...OF_ONE_FILE, ...OF_ONE_FILE_TYPE].includes(name);
  for (const each of isOfFile ? [TONEMAP, INVERSE] : [kind]) {
    if (name in definitions[each].fields) settings[each][name] = value;
  }
}

export const decodingOf = ({ layer, input_primaries, input_transfer }) => ({ layer, input_primaries, input_transfer });

export const isLinear = (kind, format) => definitions[kind].linear.includes(format);

/** A format that is quick to make and holds the same light as the chosen one. */
export function shownAs(kind, format) {
  if (isLinear(kind, format)) return "exr";
  return kind === INVERSE || format === "ultrahdr" ? "ultrahdr" : "jpeg";
}
