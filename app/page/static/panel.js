// The panel beside the picture: what to make of it, how, and in which format.

import definitions from "./definitions.js";
import { $, write } from "./dom.js";
import { download } from "./downloads.js";
import { current, onChange, pictures } from "./library.js";
import * as options from "./options.js";
import { refresh } from "./queue.js";
import { carried, isLinear, set, TONEMAP } from "./settings.js";
import { choicesFor, count, formatName } from "./words.js";

const FOR_SCREENS_ONLY = ["strength", "headroom"];
const NO_OPTION_HELPS = [413, 415];

let builtFor = null;

const kind = () => current.kind ?? TONEMAP;
const values = () => current.settings[kind()];
const isPhoto = ({ about, names }) => Boolean(about) && !about.hdr && names.length === 1;

function build() {
  const { names, about } = current;
  options.build(kind(), values(), {
    layer: about?.layers.map((name) => [name, name]) ?? [],
    reference: names.length > 1 ? names.map((name, index) => [index + 1, name]) : [],
  });
  const formats = Object.keys(definitions[kind()].endings);
  $("#format").replaceChildren(...formats.map((format) => new Option(formatName(kind(), format), format)));
  $("#format").value = values().format;
}

function draw() {
  if (!current) return;
  const subject = [current.id, current.kind].join();
  if (subject !== builtFor) build();
  builtFor = subject;
  // A failure may be an option's fault, so the controls are there for it too.
  $("#panel").hidden = !current.kind && current.state === "failed" && NO_OPTION_HELPS.includes(current.error.status);
  $("#panel").inert = !current.kind && current.state !== "failed";
  const choices = current.about && choicesFor(current);
  $("#kinds").hidden = !choices;
  for (const radio of choices ? $("#kinds").elements : []) {
    radio.checked = radio.value === kind();
    write(radio.nextElementSibling, choices[radio.value]);
  }
  for (const control of $("#options").elements) {
    if (FOR_SCREENS_ONLY.includes(control.name)) control.disabled = isLinear(kind(), values().format);
  }
  $("#hold").checked = Boolean(values().look);
  $("#hold").disabled = !values().look && !(current.after?.kind === kind() && current.after.result.look);
  $("#apply-all").hidden = pictures.length < 2;
  write($("#apply-all"), `Use for all ${count(pictures.length, "picture")}`);
}

function changed() {
  if (isPhoto(current)) current.settings.forPhotos = current.kind;
  refresh(current);
}

function change(name, value) {
  set(current.settings, kind(), name, value);
  changed();
}

options.onChange(change);
$("#kinds").addEventListener("change", ({ target }) => {
  current.kind = target.value;
  changed();
});
$("#format").addEventListener("change", ({ target }) => {
  values().format = target.value;
  changed();
});
$("#hold").addEventListener("change", ({ target }) => {
  change("look", target.checked ? current.after.result.look : undefined);
  options.show("look", values().look);
});
$("#reset").addEventListener("click", () => {
  for (const name of Object.keys(definitions[kind()].fields)) set(current.settings, kind(), name, undefined);
  build();
  changed();
});
$("#apply-all").addEventListener("click", () => {
  if (isPhoto(current)) current.settings.forPhotos = current.kind;
  for (const other of pictures.filter((picture) => picture !== current)) {
    other.settings = carried(current, other);
    if (other.about && choicesFor(other)) other.kind = kind();
    refresh(other);
  }
});
$("#download").addEventListener("click", () => options.check() && download(current));
onChange(draw);
