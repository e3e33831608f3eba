// Each part of the page draws itself from the library, whenever that announces a change.

import "./activity.js";
import "./command.js";
import "./intake.js";
import "./panel.js";
import "./result.js";
import "./strip.js";

import { request } from "./api.js";
import { $, write } from "./dom.js";
import { announce, pictures, setCurrent } from "./library.js";
import { open } from "./queue.js";

async function watchReadiness() {
  const ready = await request("GET", "ready").then(() => true, () => false);
  write($("#readiness"), ready ? "" : "Waiting for a worker…");
  if (!ready) setTimeout(watchReadiness, 2000);
}

// Loading the page anew would drop the files that are still waiting.
$(".brand").addEventListener("click", (event) => {
  event.preventDefault();
  setCurrent(null);
});
addEventListener("beforeunload", (event) => {
  if (pictures.some(({ state, about }) => state === "waiting" && !about)) event.preventDefault();
});

const reopened = pictures.find(({ id }) => `#${id}` === location.hash);
if (reopened) open(reopened);
announce();
watchReadiness();
