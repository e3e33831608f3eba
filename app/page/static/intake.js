// The ways in which files come in: chosen, dropped, pasted, or a sample.

import { track } from "./activity.js";
import { request } from "./api.js";
import { lookForBrackets } from "./brackets.js";
import { $ } from "./dom.js";
import { add } from "./library.js";
import { open } from "./queue.js";

const byName = (a, b) => a.name.localeCompare(b.name, undefined, { numeric: true });

function take(files, traits) {
  if (!files.length) return;
  const batch = {};
  const added = [...files].sort(byName).map((file) => add([file], { batch, ...traits }));
  open(added[0]);
  $("#filename").focus({ preventScroll: true });
  scrollTo(0, 0);
  lookForBrackets(added);
}

$("#file").addEventListener("change", ({ target }) => {
  take(target.files);
  target.value = ""; // so that the same file can be chosen again
});
$("#add").addEventListener("click", () => $("#file").click());
for (const button of document.querySelectorAll("[data-sample]")) {
  const name = button.dataset.sample;
  const sample = `page/samples/${name}`;
  const fetchSample = async ({ signal }) => take([new File([await request("GET", sample, { signal })], name)], { sample });
  button.addEventListener("click", () => track(name, fetchSample));
}
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") take(event.dataTransfer.files);
  });
}
addEventListener("paste", ({ clipboardData }) => take(clipboardData.files));
