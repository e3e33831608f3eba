// The before-and-after picture: its dividing line, zoom and views.

import { $, element, write } from "./dom.js";
import { bitmapsOf, paint, STOP_COLOURS } from "./light.js";
import { signed, stops } from "./words.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PAN_PIXELS = 80;
const SPLIT_STEP = 5;

const stage = $("#stage");
const divider = $("#divider");
const exposure = $("#view-exposure input");

/** A side has a `blob` that the browser can show, and `light` if it can be shown in other views. */
const sides = { before: null, after: null };
let size = [2, 1];
let centre = [0.5, 0.5];
let frame = 0;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const zoom = () => Number($("#zoom :checked").value);
export const isZoomed = () => zoom() > 0;
export const view = () => $("#views :checked").value;

export function setView(name) {
  $(`#views [value=${name}]`).checked = true;
  redraw();
}

export function reset() {
  centre = [0.5, 0.5];
  $("#zoom input").checked = true;
  split(50);
  for (const canvas of stage.querySelectorAll("canvas")) canvas.width = 0;
}

/** `whole` is the size at 100%, which the sides' own pixels may fall short of. */
export function show(before, after, whole) {
  const isNew = [showSide("before", before), showSide("after", after), `${whole}` !== `${size}`].includes(true);
  if (!isNew) return;
  size = whole;
  stage.style.setProperty("--aspect", size[0] / size[1]);
  stage.classList.toggle("compared", Boolean(after));
  $("#views").hidden = !before?.light.gain && !after?.light;
  redraw();
}

function showSide(name, side) {
  write($(`#${name}-label`), side?.label ?? "");
  if (side?.blob === sides[name]?.blob) return false;
  const image = $(`.${name} img`);
  URL.revokeObjectURL(image.src);
  if (side) image.src = URL.createObjectURL(side.blob);
  else image.removeAttribute("src");
  sides[name] = side;
  return true;
}

function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

/** Where the picture lies on the stage, as [left, top, width, height]. */
function place(room) {
  const scale = zoom() || Math.min(room[0] / size[0], room[1] / size[1]);
  const shown = size.map((length) => length * scale);
  const corner = shown.map((length, axis) => {
    const margin = Math.min(0.5, room[axis] / length / 2);
    centre[axis] = clamp(centre[axis], margin, 1 - margin);
    return Math.round(room[axis] / 2 - centre[axis] * length);
  });
  return [...corner, ...shown];
}

function draw() {
  const room = [stage.clientWidth, stage.clientHeight];
  if (!room[0]) return;
  const box = place(room);
  const settings = { view: view(), exposure: exposure.valueAsNumber };
  stage.classList.toggle("zoomed", isZoomed());
  $("#legend").hidden = settings.view !== "above";
  $("#view-exposure").hidden = settings.view !== "dimmed";
  $("#view-exposure output").value = stops(settings.exposure, 2);
  for (const [name, side] of Object.entries(sides)) {
    const [image, canvas] = $(`.${name}`).children;
    const painted = settings.view !== "picture" && side?.light;
    image.hidden = !side || painted;
    canvas.hidden = !painted;
    ["left", "top", "width", "height"].forEach((edge, i) => (image.style[edge] = `${box[i]}px`));
    if (!painted) continue;
    side.decoding ??= bitmapsOf(side.light).then((bitmaps) => ((side.bitmaps = bitmaps), redraw()));
    if (!side.bitmaps) continue;
    const density = Math.min(devicePixelRatio, 2);
    [canvas.width, canvas.height] = room.map((length) => length * density);
    paint(canvas, side.bitmaps, box.map((length) => length * density), settings);
  }
}

function split(percent) {
  const within = clamp(percent, 0, 100);
  stage.style.setProperty("--split", `${within}%`);
  divider.setAttribute("aria-valuenow", Math.round(within));
}

function pan(pixels) {
  centre = centre.map((share, axis) => share + pixels[axis] / (size[axis] * zoom()));
  redraw();
}

stage.addEventListener("pointerdown", (first) => {
  if (first.button) return;
  const pans = zoom() && first.target !== divider;
  let last = first;
  const move = (event) => {
    const { left, width } = stage.getBoundingClientRect();
    if (pans) pan([last.clientX - event.clientX, last.clientY - event.clientY]);
    else split((100 * (event.clientX - left)) / width);
    last = event;
  };
  stage.setPointerCapture(first.pointerId);
  stage.onpointermove = move;
  if (first.pointerType === "mouse") move(first); // a finger may only be scrolling the page
});
stage.addEventListener("lostpointercapture", (event) => {
  if (event.target === stage) stage.onpointermove = null;
});

stage.addEventListener("keydown", (event) => {
  const arrow = ARROWS[event.key];
  const end = { Home: 0, End: 100 }[event.key];
  if (event.target === divider && (arrow || end !== undefined)) {
    split(end ?? Number(divider.getAttribute("aria-valuenow")) + SPLIT_STEP * (arrow[0] - arrow[1]));
  } else if (arrow && zoom()) {
    pan(arrow.map((direction) => direction * PAN_PIXELS));
  } else {
    return;
  }
  event.preventDefault();
});

$(".tools").addEventListener("input", redraw);
new ResizeObserver(redraw).observe(stage);

STOP_COLOURS.forEach((colour, index) => {
  const band = element("li", {}, signed(index));
  band.style.borderColor = `rgb(${colour})`;
  $("#legend").append(band);
});
