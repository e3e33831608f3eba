// Pictures are rendered one at a time, but the one that is open never waits for the others.

import { announce, current, isBusy, pictures, remove, save, setCurrent } from "./library.js";
import { render } from "./rendering.js";
import { isZoomed } from "./viewer.js";

const running = new Map();

export function open(picture) {
  setCurrent(picture);
  if (picture.state !== "failed" && picture.state !== "canceled" && !running.has(picture)) start(picture);
}

/** Brings a picture up to date with its settings. */
export function refresh(picture) {
  save(picture);
  // An upload is not started over: the settings are read when it is done.
  if (running.has(picture) && !picture.about) return announce();
  if (picture === current) return start(picture);
  stop(picture, "waiting");
  next();
}

export function cancel(picture) {
  if (!picture.after && picture.upload.files) picture.upload.forget();
  stop(picture, "canceled");
  save(picture);
  next();
}

export function discard(...unwanted) {
  for (const picture of unwanted) stop(picture, "canceled");
  for (const picture of unwanted) remove(picture);
  next();
}

/** Resolves when nothing is left to do for the picture, whether or not all went well. */
export function settled(picture) {
  return isBusy(picture) ? new Promise((resolve) => (picture.onSettled ??= []).push(resolve)) : Promise.resolve();
}

function next() {
  const waiting = pictures.find(({ state }) => state === "waiting");
  if (waiting && !running.size) start(waiting);
  announce();
}

function stop(picture, state) {
  running.get(picture)?.abort();
  running.delete(picture);
  picture.state = state;
  if (!isBusy(picture)) picture.onSettled?.splice(0).forEach((resolve) => resolve());
}

async function start(picture) {
  stop(picture, "working");
  const own = new AbortController();
  const { signal } = own;
  running.set(picture, own);
  const report = (text, share) => {
    if (signal.aborted) return;
    picture.progress = { text, share };
    announce();
  };
  report("Working");
  const error = await render(picture, picture === current && isZoomed(), { signal, report }).catch((cause) => cause);
  if (signal.aborted) {
    // The answer to an upload can come after its picture was deleted.
    if (!pictures.includes(picture)) picture.upload.forget();
    return;
  }
  picture.error = error;
  stop(picture, error ? "failed" : "ready");
  save(picture);
  next();
}
