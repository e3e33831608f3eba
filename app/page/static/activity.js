// One piece of work at a time, with its progress, its cancel button and its errors.

import { key } from "./api.js";
import { $ } from "./dom.js";

let current = null;
let awaitingKey = null;

/** Calls `work({ signal, report })`, first stopping whatever is under way. */
export async function start(work) {
  current?.abort();
  const own = (current = new AbortController());
  const report = (text, share) => {
    if (current !== own) return;
    $("#activity-text").textContent = text;
    if (share === undefined) $("#progress").removeAttribute("value");
    else $("#progress").value = share;
  };
  $("#cancel").onclick = () => {
    stop();
    showError("Canceled.", work);
    $("#retry").focus();
  };
  showError("");
  showBusy(true);
  try {
    await work({ signal: own.signal, report });
  } catch (error) {
    if (own.signal.aborted) return;
    showError(error.status === 401 ? "This service needs a valid API key." : error.message, work);
    if (error.status === 401) askForKey(work);
  } finally {
    if (current === own) stop();
  }
}

function stop() {
  current?.abort();
  current = null;
  showBusy(false);
}

function showBusy(busy) {
  $("#activity").hidden = !busy;
  $("#workspace").setAttribute("aria-busy", busy);
}

function showError(message, work) {
  $("#error").hidden = !message;
  $("#error-text").textContent = message;
  $("#retry").onclick = () => start(work);
  if (message) $("#error").scrollIntoView({ block: "nearest" });
}

function askForKey(work) {
  awaitingKey = work;
  const reason = key.get() ? "The service does not accept that key." : "This service needs a key.";
  $("#key-reason").textContent = `${work ? reason : ""} A key is kept in this tab until you close it.`;
  $("#key").value = key.get();
  $("#key-dialog").returnValue = "";
  $("#key-dialog").showModal();
}

$("#open-key").addEventListener("click", () => askForKey(null));
$("#key-dialog").addEventListener("close", ({ target }) => {
  if (target.returnValue !== "use") return;
  key.set($("#key").value.trim());
  if (awaitingKey) start(awaitingKey);
});
