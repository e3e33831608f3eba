// This browser's pictures, and the one that is open. They outlast a reload while their uploads last.

import { carried, defaults } from "./settings.js";
import { Upload } from "./upload.js";

// One entry a picture, so that two tabs do not overwrite each other's.
const PREFIX = `${location.pathname}picture/`;
const EXPIRY_CHECK_MS = 30_000;

const listeners = [];
let latest = null;

/** A picture's `state` is waiting, working, ready, failed or canceled. */
export const pictures = [];
export let current = null;

export const onChange = (listener) => listeners.push(listener);
export const announce = () => listeners.forEach((listener) => listener());
export const isBusy = ({ state }) => state === "waiting" || state === "working";

/** Several `files` are one bracket. It starts with the settings of the picture last opened. */
export function add(files, traits = {}) {
  const id = crypto.getRandomValues(new Uint32Array(2)).join("");
  const names = files.map(({ name }) => name);
  const added = Math.max(Date.now(), (pictures.at(-1)?.added ?? 0) + 1);
  const picture = { id, added, names, upload: new Upload({ files }), state: "waiting", ...traits };
  picture.settings = latest ? carried(latest, picture) : defaults();
  pictures.push(picture);
  return picture;
}

export function setCurrent(picture) {
  current = picture;
  latest = picture ?? latest;
  history.replaceState(null, "", picture ? `#${picture.id}` : "./");
  announce();
}

export function remove(picture) {
  picture.upload.forget();
  pictures.splice(pictures.indexOf(picture), 1);
  localStorage.removeItem(PREFIX + picture.id);
  if (picture === current) setCurrent(null);
  else announce();
}

export function save(picture) {
  const { id, added, names, sample, kind, settings, about, thumbnail } = picture;
  const { source, expires } = picture.upload;
  localStorage.removeItem(PREFIX + id);
  if (!source || !about) return;
  const entry = { id, added, names, sample, kind, settings, about, thumbnail, upload: { source, expires } };
  try {
    localStorage.setItem(PREFIX + id, JSON.stringify(entry));
  } catch {
    // The storage is full, and the picture lasts as long as the tab.
  }
}

/** One whose file is still at hand stays, since it can be sent again. */
function dropExpired() {
  for (const picture of [...pictures]) {
    const { files, expires } = picture.upload;
    if (files || !expires || expires > Date.now() || picture === current) continue;
    picture.upload.source = null;
    remove(picture);
  }
}

for (const [name, entry] of Object.entries(localStorage)) {
  if (!name.startsWith(PREFIX)) continue;
  const picture = JSON.parse(entry);
  pictures.push({ ...picture, upload: new Upload(picture.upload), state: "ready" });
}
pictures.sort((a, b) => a.added - b.added);
dropExpired();
setInterval(dropExpired, EXPIRY_CHECK_MS);
