// The strip of this browser's pictures, each with its progress or its settings.

import { $, element, mirror, showProgress, write } from "./dom.js";
import { download, downloadAll } from "./downloads.js";
import { current, isBusy, onChange, pictures } from "./library.js";
import { discard, open } from "./queue.js";
import { pictureName, settingsSummary } from "./words.js";

const STATES = { waiting: "Waiting", failed: "Failed", canceled: "Canceled" };

function makeTile(picture) {
  const name = pictureName(picture);
  const action = (verb, onclick) =>
    element("button", { className: verb.toLowerCase(), title: verb, ariaLabel: `${verb} ${name}`, onclick });
  const face = element(
    "button",
    { className: "face", onclick: () => (open(picture), $("#filename").focus()) },
    element("img", { alt: "", draggable: false }),
    element("progress", { ariaHidden: true }),
    element("strong", {}, name),
    element("span", { className: "hint" }),
  );
  return element("li", {}, face, action("Download", () => download(picture)), action("Delete", () => remove(picture)));
}

function updateTile(tile, picture) {
  const { state, progress, thumbnail } = picture;
  const [image, bar, , caption] = tile.firstChild.children;
  const text = state === "working" ? progress?.text : (STATES[state] ?? settingsSummary(picture));
  tile.dataset.state = state;
  tile.firstChild.ariaCurrent = picture === current;
  tile.firstChild.title = `${pictureName(picture)}\n${picture.state === "failed" ? picture.error.message : text}`;
  if (thumbnail && image.src !== thumbnail) image.src = thumbnail;
  bar.hidden = !isBusy(picture);
  showProgress(bar, state === "working" ? progress?.share : 0);
  write(caption, text ?? "");
}

function remove(picture) {
  const index = pictures.indexOf(picture);
  const neighbour = picture === current && (pictures[index + 1] ?? pictures[index - 1]);
  if (neighbour) open(neighbour);
  discard(picture);
  ($("#tiles").children[Math.min(index, pictures.length - 1)]?.firstChild ?? $("#file")).focus();
}

const drawTiles = mirror($("#tiles"), makeTile, updateTile);
let marked = null;

onChange(() => {
  $("#strip").hidden = !pictures.length;
  $("#all").hidden = pictures.length < 2;
  drawTiles(pictures);
  if (marked !== current) $("#tiles [aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  marked = current;
});
$("#download-all").addEventListener("click", () => downloadAll(pictures));
$("#delete-all").addEventListener("click", () => confirm("Delete all these pictures?") && discard(...pictures));
