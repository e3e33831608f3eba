// Renders at full size and saves. Each download runs by itself, so that nothing else can drop it.

import { track } from "./activity.js";
import definitions from "./definitions.js";
import { element } from "./dom.js";
import { settled } from "./queue.js";
import { count } from "./words.js";
import { MOST_BYTES, zip } from "./zip.js";

const named = ({ names }, label, ending) => `${names[0].replace(/\.[^.]*$/, "")}-${label}.${ending}`;

export function downloadName(picture, kind, { format }) {
  const { label, endings } = definitions[kind];
  return named(picture, format === "ultrahdr" ? format : label, endings[format]);
}

export function download(picture) {
  const order = orderOf(picture);
  track(`Download of ${picture.names[0]}`, async (task) => (await filesOf(picture, order, task)).forEach(save));
}

/** One that fails does not hold back the others. */
export function downloadAll(pictures) {
  const orders = pictures.map((picture) => [picture, orderOf(picture)]);
  track(`Download of ${count(orders.length, "picture")}`, async ({ signal, report }) => {
    const failures = [];
    const files = [];
    for (const [done, [picture, order]] of orders.entries()) {
      const step = (_, share = 0) => report(`${done + 1} of ${orders.length}`, (done + share) / orders.length);
      step();
      const made = await filesOf(picture, order, { signal, report: step }).catch((error) => {
        signal.throwIfAborted();
        failures.push(`${picture.names[0]}: ${error.message}`);
        return [];
      });
      if ([...files, ...made].reduce((sum, { size }) => sum + size, 0) > MOST_BYTES) await saveArchive(files.splice(0));
      for (const file of made) files.push(apartFrom(files, file));
    }
    await saveArchive(files);
    if (failures.length) throw new Error(`${failures.length} left out. ${failures.join(" ")}`);
  });
}

/** The settings as they are now or, for a file that is not read yet, as soon as it is. */
async function orderOf(picture) {
  if (!picture.kind) await settled(picture);
  return picture.kind && [picture.kind, { ...picture.settings[picture.kind] }];
}

async function filesOf(picture, order, task) {
  const [kind, options] = (await order) ?? [];
  if (!kind) throw picture.error ?? new Error("It was canceled.");
  return picture.upload.run(kind, options, task, async (result) => {
    const files = [new File([await result.file()], downloadName(picture, kind, options))];
    for (const { name } of result.stack) files.push(new File([await result.file(name)], named(picture, name, "jpg")));
    return files;
  });
}

function apartFrom(files, file) {
  const taken = new Set(files.map(({ name }) => name.toLowerCase()));
  let { name } = file;
  for (let n = 2; taken.has(name.toLowerCase()); n++) name = file.name.replace(/\.[^.]*$/, `-${n}$&`);
  return new File([file], name);
}

async function saveArchive(files) {
  if (files.length) save(new File([await zip(files)], "dodgeburn.zip"));
}

function save(file) {
  const href = URL.createObjectURL(file);
  element("a", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
