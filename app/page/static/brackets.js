// Offers to merge the frames of one view that were added together.

import definitions from "./definitions.js";
import { $, write } from "./dom.js";
import { add, onChange, pictures } from "./library.js";
import { groupsOf } from "./likeness.js";
import { discard, open, settled } from "./queue.js";
import { TONEMAP } from "./settings.js";
import { greyOf } from "./thumbnails.js";
import { count } from "./words.js";

let offered = [];
/** Those added last can be merged whether or not they were found alike. */
let lastAdded = [];

// A render's frames or layers look alike too, and only photos and raw files can be merged.
const canBeFrame = ({ names }) => !/\.(exr|hdr|pfm)$/i.test(names[0]);
const canMerge = (group) =>
  group.length > 1 && group.length <= definitions[TONEMAP].most_frames && group.every((x) => pictures.includes(x));

/** The frames are converted one by one meanwhile, so the question holds nobody up. */
export async function lookForBrackets(added) {
  const candidates = (lastAdded = added.filter(canBeFrame));
  if (candidates.length < 2) return;
  const frames = [];
  for (const picture of candidates) {
    // Where the browser cannot decode the file, the service's preview serves.
    const grey = await greyOf(picture.upload.files[0]).catch(() => settled(picture).then(() => picture.grey));
    if (grey) frames.push({ picture, grey });
  }
  offered.push(...groupsOf(frames.map(({ grey }) => grey)).map((group) => group.map((i) => frames[i].picture)));
  draw();
}

function draw() {
  offered = offered.filter(canMerge);
  $("#offer").hidden = !offered.length;
  const frames = offered.flat().length;
  const views = offered.length === 1 ? "one view" : count(offered.length, "view");
  const brackets = offered.length === 1 ? "a bracket" : "brackets";
  write($("#offer-text"), frames ? `${frames} of these photos show ${views}. Merge them as ${brackets}?` : "");
  $("#merge-last").hidden = !canMerge(lastAdded);
  write($("#merge-last"), `Merge the last ${lastAdded.length}`);
}

function merge(groups) {
  const merged = groups.map((group) => add(group.map(({ upload }) => upload.files[0])));
  open(merged[0]);
  discard(...groups.flat());
  $("#filename").focus();
}

$("#merge").addEventListener("click", () => merge(offered));
$("#merge-last").addEventListener("click", () => merge([lastAdded]));
$("#keep-apart").addEventListener("click", () => {
  offered = [];
  draw();
  $("#filename").focus();
});
onChange(draw);
