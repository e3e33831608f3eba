// Takes a file to its job and shows the result.

import { start } from "./activity.js";
import * as api from "./api.js";
import { curlCommand } from "./command.js";
import definitions from "./definitions.js";
import { $, element, signed } from "./dom.js";
import { lightOf } from "./light.js";
import * as options from "./options.js";
import * as viewer from "./viewer.js";

const TONEMAP = "tonemap";
const INVERSE = "inverse-tonemap";
const SHOWN_AS = { [TONEMAP]: "jpeg", [INVERSE]: "ultrahdr" };
const NO_OPTION_HELPS = [413, 415];
const hdrScreen = matchMedia("(dynamic-range: high)");

let kind = TONEMAP;
let file = null;
let source = null; // the file's preview
let result = null;

function open(chosen) {
  [file, source] = [chosen, null];
  viewer.clear();
  setKind(TONEMAP);
  showWorkspace(true);
  $("#filename").textContent = file.name;
  $("#filename").focus({ preventScroll: true });
  scrollTo(0, 0);
  start(update);
}

function showWorkspace(shown) {
  $("#welcome").hidden = shown;
  $("#workspace").hidden = !shown;
}

function setKind(chosen) {
  kind = chosen;
  $(`#kinds [value=${kind}]`).checked = true;
  $("#picture-name").textContent = kind === INVERSE ? "Ultra HDR" : "Picture";
  // An ordinary screen would show an Ultra HDR file and its photo alike.
  viewer.setView(kind === INVERSE && !hdrScreen.matches ? "exposure" : "picture");
  options.build(kind, definitions[kind], SHOWN_AS[kind]);
  showResult(null);
}

/** Does whatever the file, the options and the view still need. */
async function update(activity) {
  showWorkspace(true);
  showCommand();
  const { layer } = options.chosen();
  if (!source || source.layer !== layer) {
    const isNew = !source && !layer;
    const light = await loadLight(file, layer, activity).catch((error) => {
      if (NO_OPTION_HELPS.includes(error.status)) showWorkspace(false);
      throw error;
    });
    source = { ...light, layer };
    if (isNew && !source.hdr && !source.has_gain_map) setKind(INVERSE);
    showResult(null);
  }
  const wanted = { ...options.chosen(), format: SHOWN_AS[kind] };
  const made = await resultFor(wanted, activity);
  if (kind === INVERSE && viewer.view() !== "picture") {
    made.light ??= await loadLight(made.blob, null, activity);
  }
  activity.signal.throwIfAborted();
  showResult(made);
}

async function loadLight(blob, layer, activity) {
  const light = await lightOf(await api.preview(blob, layer, activity));
  activity.signal.throwIfAborted();
  return light;
}

async function resultFor(wanted, activity) {
  const request = api.withQuery(kind, wanted);
  if (result?.request === request) return result;
  return { ...(await api.runJob(kind, file, wanted, activity)), request };
}

function showResult(made) {
  result = made;
  const label = kind === INVERSE ? "HDR" : "Tone mapped";
  viewer.show("before", source && before());
  viewer.show("after", result && { ...result, label });
  $(`#kinds [value=${INVERSE}]`).disabled = Boolean(source?.hdr);
  $("#download").disabled = !result;
  $("#facts").textContent = facts().join(" · ");
  showNote();
  showStack();
  showCommand();
}

function before() {
  // A browser shows a JPEG best itself: in its own gamut, and with its gain map.
  const blob = source.is_jpeg ? file : source.clipped;
  const label = source.hdr ? "HDR, one exposure" : "Original";
  return { blob, label, light: source, width: source.width, height: source.height };
}

function facts() {
  if (!source) return [];
  const what = source.hdr ? "HDR image" : source.has_gain_map ? "Photo with a gain map" : "Ordinary photo";
  const seconds = result && Object.values(result.seconds).reduce((sum, part) => sum + part, 0);
  return [what, `${source.width} × ${source.height}`, ...(result ? [`done in ${seconds.toFixed(2)} s`] : [])];
}

function showNote() {
  const notes = {
    [TONEMAP]: {
      picture: source?.hdr ? "On the left, all that one plain exposure can show of the file." : "",
      exposure: "Move the slider to look through the original's range. The result stays as it is.",
      stops: "Colour marks light in the original that is brighter than white.",
    },
    [INVERSE]: {
      picture: hdrScreen.matches
        ? "The highlights on the right are brighter than white on this screen."
        : "This screen shows no HDR, so both sides look alike. The other views show what is there.",
      exposure: "Both sides at one exposure. Turned down, the photo's whites go grey, while light beyond white stays brighter.",
      stops: "Colour marks light that is brighter than white. An ordinary photo has none.",
    },
  };
  const gainMap = result?.used_gain_map ? " The photo's own gain map gave the HDR." : "";
  $("#note").textContent = result ? notes[kind][viewer.view()] + gainMap : "";
}

function showStack() {
  for (const link of $("#stack").children) URL.revokeObjectURL(link.href);
  const links = (result?.stack ?? []).map(({ name, stops, blob }) => {
    const href = URL.createObjectURL(blob);
    const caption = `Download the ${name} exposure (${signed(Number(stops.toFixed(1)))} stops)`;
    return element("a", { href, download: named(name, "jpg") }, element("img", { src: href, alt: "" }), caption);
  });
  $("#stack").replaceChildren(...links);
}

const named = (label, ending) => `${file.name.replace(/\.[^.]*$/, "")}-${label}.${ending}`;

function chosenDownload() {
  const format = $("#format").value;
  const label = format === "ultrahdr" ? format : kind === INVERSE ? "hdr" : "sdr";
  const name = named(label, definitions[kind].endings[format]);
  return { name, wanted: { ...options.chosen(), format } };
}

function showCommand() {
  const { name, wanted } = chosenDownload();
  const path = api.withQuery(kind, wanted);
  const needsKey = Boolean(api.key.get());
  $("#command").textContent = curlCommand({ path, input: file.name, output: name, needsKey });
  $("#copy").textContent = "Copy";
}

async function download(activity) {
  await update(activity);
  const { name, wanted } = chosenDownload();
  const href = URL.createObjectURL((await resultFor(wanted, activity)).blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function watchReadiness() {
  const ready = await api.request("GET", "ready").then(() => true, () => false);
  $("#readiness").textContent = ready ? "" : "Waiting for a worker…";
  if (!ready) setTimeout(watchReadiness, 2000);
}

options.onChange(() => start(update));
$("#kinds").addEventListener("change", ({ target }) => {
  setKind(target.value);
  start(update);
});
$("#views").addEventListener("change", () => {
  showNote();
  if (kind === INVERSE && result && !result.light) start(update);
});
$("#format").addEventListener("change", showCommand);
$("#download").addEventListener("click", () => start(download));
$("#copy").addEventListener("click", async ({ target }) => {
  getSelection().selectAllChildren($("#command"));
  // Browsers offer the clipboard only over HTTPS and on localhost.
  await navigator.clipboard?.writeText($("#command").textContent);
  target.textContent = navigator.clipboard ? "Copied" : "Selected: now copy it";
});

$("#file").addEventListener("change", ({ target }) => {
  if (target.files.length) open(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
for (const button of document.querySelectorAll("[data-sample]")) {
  const name = button.dataset.sample;
  const fetchSample = async ({ signal }) =>
    open(new File([await api.request("GET", `page/samples/${name}`, { signal })], name));
  button.addEventListener("click", () => start(fetchSample));
}
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") open(event.dataTransfer.files[0]);
  });
}
addEventListener("paste", ({ clipboardData: { files } }) => files.length && open(files[0]));

watchReadiness();
