// The API key, and the dialog that asks for it.

import { $ } from "./dom.js";

const dialog = $("#key-dialog");
let asking = null;

export const key = () => sessionStorage.getItem("key") ?? "";

/** Whether a key was given. All the requests that need one wait for the same dialog. */
export function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    $("#key-reason").textContent = reason;
    $("#key").value = dialog.returnValue = "";
    dialog.onclose = () => {
      const given = dialog.returnValue === "use";
      if (given) sessionStorage.setItem("key", $("#key").value.trim());
      asking = null;
      resolve(given);
    };
    dialog.showModal();
  });
  return asking;
}

$("#open-key").addEventListener("click", () => askForKey(key() ? "This replaces the key in use." : ""));
