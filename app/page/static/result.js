// The open picture, with what there is to say about it.

import { $, element, write } from "./dom.js";
import { current, isBusy, onChange } from "./library.js";
import { refresh } from "./queue.js";
import { INVERSE, isLinear } from "./settings.js";
import * as viewer from "./viewer.js";
import { count, pictureName, resultName, stops } from "./words.js";

const WHITE_NITS = 203;
const hdrScreen = matchMedia("(dynamic-range: high)");

let drawn = {};

function draw() {
  $("#welcome").hidden = Boolean(current);
  $("#workspace").hidden = !current;
  if (!current) return void (drawn = {});
  const { state, kind, before, after } = current;
  const isStopped = state === "failed" || state === "canceled";
  if (drawn.picture !== current) viewer.reset();
  // An ordinary screen would show an HDR result much as it shows the photo.
  if (drawn.picture !== current || drawn.kind !== kind) viewer.setView(kind === INVERSE && !hdrScreen.matches ? "dimmed" : "picture");
  if (drawn.picture !== current || drawn.after !== after) drawParts(after);
  drawn = { picture: current, kind, after };

  const label = after && (isStopped ? "Not up to date" : resultName(current, after.kind));
  viewer.show(before && { ...before, label: originalName() }, after && { ...after, label }, fullSize());
  $("#stage").classList.toggle("stale", isStopped);
  $(".result").hidden = isStopped && !before;
  const hasJustStopped = isStopped && $("#error").hidden;
  $("#error").hidden = !isStopped;
  if (hasJustStopped) $("#error").scrollIntoView({ block: "nearest" });
  write($("#error-text"), state === "failed" ? current.error.message : isStopped ? "Canceled." : "");
  write($("#filename"), pictureName(current));
  write($("#facts"), facts().join(" · "));
  write($("#note"), after && !isStopped ? notes().filter(Boolean).join(" ") : "");
  $("#parts").hidden = isStopped;
}

function originalName() {
  return current.names.length > 1 ? "One frame" : current.about?.hdr ? "One exposure" : "Original";
}

function fullSize() {
  const { about, settings, kind } = current;
  if (!about) return [3, 2];
  const { width, height } = about;
  const scale = Math.min(1, (settings[kind].max_size ?? Infinity) / Math.max(width, height));
  return [width, height].map((length) => Math.max(1, Math.round(length * scale)));
}

function facts() {
  const { about, names, after, state } = current;
  if (!about) return [];
  const type = about.hdr ? "HDR image" : about.has_gain_map ? "Photo with HDR" : "Photo";
  const found = [names.length > 1 ? `Bracket of ${names.length}` : type, fullSize().join(" × ")];
  if (about.layers.length) found.push(count(about.layers.length, "layer"));
  if (state !== "ready" || !after?.light) return found;
  const { peak } = after.light;
  const nits = Number((WHITE_NITS * 2 ** peak).toPrecision(2));
  return [...found, peak < 0.05 ? "nothing above white" : `peak ${stops(peak)} (${nits} cd/m²)`];
}

function notes() {
  const { after, settings, upload } = current;
  const linear = isLinear(after.kind, settings[after.kind].format);
  const ofView = {
    picture: after.light && (linear || !hdrScreen.matches) && "Light above white cannot show here. Dim the view to see it.",
    dimmed: after.light
      ? "Both sides are dimmed alike, to leave room for what an HDR screen shows above white."
      : "The original is dimmed, to show what its highlights hold.",
    above: "Colour marks light that is brighter than white, in stops.",
  };
  return [
    ofView[viewer.view()],
    linear && "A linear file holds the scene's own light, with no lift for screens.",
    after.kind === INVERSE && after.result.used_gain_map && "The HDR is the photo's own.",
    after.result.ignored_gain_map && "The photo has HDR of a kind that cannot be read, so that was not used.",
    !upload.source && !isBusy(current) && "The service has no room to keep this upload, so it will be gone after a reload.",
  ];
}

function drawParts(after) {
  const frames = after?.result.frames ?? [];
  $("#frames").hidden = !frames.length;
  $("#frames tbody").replaceChildren(...frames.map(frameRow));
  const figures = (after?.stack ?? []).map(({ name, stops: shift, url }) =>
    element("figure", {}, element("img", { src: url, alt: "" }), element("figcaption", {}, `The ${name} copy, ${stops(shift)}`)),
  );
  $("#stack").replaceChildren(...figures);
}

function frameRow({ name, stops: exposure, shift, reference, left_out: reason }) {
  const cells = [
    name,
    exposure === null ? "" : stops(exposure),
    shift ? `${Math.hypot(...shift).toFixed(1)} px` : "",
    reason ? `Left out: ${reason}` : reference ? "Its view is kept" : "Merged",
  ];
  return element("tr", { className: reason ? "fault" : "" }, ...cells.map((text) => element("td", {}, text)));
}

$("#views").addEventListener("change", draw);
$("#zoom").addEventListener("change", () => (current.state === "ready" || isBusy(current)) && refresh(current));
$("#retry").addEventListener("click", () => (refresh(current), $("#filename").focus()));
onChange(draw);
