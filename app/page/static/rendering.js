// Makes what the page shows of a picture: the original, and a result no larger than the screen.

import { json, withQuery } from "./api.js";
import { lightOf } from "./light.js";
import { decodingOf, INVERSE, isLinear, shownAs, TONEMAP } from "./settings.js";
import { greyOf, thumbnailOf } from "./thumbnails.js";

const SCREEN = Math.round(Math.min(Math.max(innerWidth, innerHeight), 1400) * Math.min(devicePixelRatio, 2));
const DIM_LUMA = 70;

/** Fills in whatever `picture` lacks for its settings. `whole` asks for every pixel. */
export async function render(picture, whole, task) {
  if (!picture.about) await introduce(picture, task);
  const size = whole && Math.max(picture.about.width, picture.about.height) > SCREEN ? undefined : SCREEN;
  const { kind } = picture;
  const options = previewOptions(kind, picture.settings[kind], size);
  const request = withQuery(kind, options);
  if (picture.after?.request !== request) {
    const after = await picture.upload.run(kind, options, task, (result) => fetched(kind, options, result, task));
    const thumbnail = await thumbnailOf(after.blob);
    task.signal.throwIfAborted();
    Object.assign(picture, { after: { ...after, kind, request }, thumbnail });
  }
  const reference = picture.after.result.frames.findIndex((frame) => frame.reference);
  // A declared curve can make a photo an HDR image, and another layer can have another size.
  picture.about = aboutOf((await loadOriginal(picture, size, Math.max(reference, 0), task)).light);
  await picture.upload.learnExpiry();
}

/** The upload goes with a tone-mapping job, which takes any file, before its type is known. */
async function introduce(picture, task) {
  await picture.upload.begin(TONEMAP, previewOptions(TONEMAP, picture.settings[TONEMAP], SCREEN), task);
  task.report("Reading the file");
  const { blob, light } = await loadOriginal(picture, SCREEN, 0, task);
  const [grey, thumbnail] = await Promise.all([greyOf(blob), thumbnailOf(blob)]);
  task.signal.throwIfAborted();
  Object.assign(picture, { about: aboutOf(light), grey, thumbnail });
  picture.kind = firstKind(picture);
}

const aboutOf = ({ width, height, hdr, has_gain_map, layers }) => ({ width, height, hdr, has_gain_map, layers });

function firstKind({ about, names, settings, grey, batch }) {
  if (about.hdr || names.length > 1) return TONEMAP;
  const isDim = !about.has_gain_map && grey.reduce((sum, luma) => sum + luma) / grey.length < DIM_LUMA;
  return settings.forPhotos ?? (batch.kind ??= isDim ? TONEMAP : INVERSE);
}

function previewOptions(kind, options, size = Infinity) {
  const longest = Math.min(size, options.max_size ?? Infinity);
  return { ...options, format: shownAs(kind, options.format), max_size: isFinite(longest) ? longest : undefined };
}

async function loadOriginal(picture, size, frame, task) {
  const options = { ...decodingOf(picture.settings[TONEMAP]), max_size: size };
  const request = withQuery(frame, options);
  if (picture.before?.request !== request) {
    const light = lightOf(await picture.upload.preview(options, frame, task));
    task.signal.throwIfAborted();
    picture.before = { request, light, blob: light.photo ?? light.picture };
  }
  return picture.before;
}

async function fetched(kind, { format }, result, task) {
  const [file, light, stack] = await Promise.all([
    isLinear(kind, format) ? null : result.file(),
    format === "jpeg" ? null : json("POST", withQuery("preview", { result: result.id }), task).then(lightOf),
    Promise.all(result.stack.map(async (shot) => ({ ...shot, url: await thumbnailOf(await result.file(shot.name), 480) }))),
  ]);
  return { result, light, stack, blob: file ?? light.picture };
}
