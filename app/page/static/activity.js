// What is under way, always in sight: the open picture's render, and any downloads.

import { $, element, mirror, showProgress, write } from "./dom.js";
import { current, isBusy, onChange } from "./library.js";
import { cancel } from "./queue.js";

const tasks = new Set();

/** Shows the progress of `work({ signal, report })`. If it fails, the cause stays until closed. */
export async function track(title, work) {
  const controller = new AbortController();
  const task = { title, controller, text: "Waiting" };
  tasks.add(task);
  draw();
  try {
    await work({ signal: controller.signal, report: (text, share) => (Object.assign(task, { text, share }), draw()) });
    tasks.delete(task);
  } catch (error) {
    Object.assign(task, { text: error.message, failed: true });
  }
  draw();
}

function makeRow(task) {
  const onclick = () => {
    task.controller.abort();
    tasks.delete(task);
    draw();
  };
  const parts = [element("span", { role: "status" }), element("progress", { ariaLabel: task.title })];
  return element("div", { className: "task" }, ...parts, element("button", { onclick }));
}

function updateRow(row, { title, text, share, failed = false }) {
  const [label, bar, button] = row.children;
  row.classList.toggle("alert", failed);
  write(label, `${title}: ${text}`);
  write(button, failed ? "Close" : "Cancel");
  bar.hidden = failed;
  showProgress(bar, share);
}

const drawTasks = mirror($("#tasks"), makeRow, updateRow);

function draw() {
  const busy = Boolean(current && isBusy(current));
  $("#activity").hidden = !busy;
  $("#workspace").ariaBusy = busy;
  write($("#activity-text"), current?.progress?.text ?? "");
  showProgress($("#progress"), current?.progress?.share);
  drawTasks([...tasks]);
}

$("#cancel").addEventListener("click", () => {
  cancel(current);
  $("#retry").focus();
});
addEventListener("beforeunload", (event) => [...tasks].some(({ failed }) => !failed) && event.preventDefault());
onChange(draw);
