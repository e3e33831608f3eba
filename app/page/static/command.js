// The curl command that does what Download does.

import { withQuery } from "./api.js";
import { $, write } from "./dom.js";
import { downloadName } from "./downloads.js";
import { key } from "./key.js";
import { current, onChange } from "./library.js";

const quoted = (word) => (/^[\w@.,:/+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const asPath = (name) => (name.startsWith("-") ? `./${name}` : name);
const url = (path) => quoted(new URL(path, document.baseURI).href);
// Outside double quotes, curl gives a comma or a semicolon in a name a meaning of its own.
const field = (name) => `-F ${quoted(`file=@"${asPath(name).replace(/["\\]/g, "\\$&")}"`)}`;

/** The key itself stays out, since commands get pasted into chats and tickets. */
function commandFor(picture) {
  const { kind, names, sample } = picture;
  const options = picture.settings[kind];
  return [
    ...(sample ? [`curl --fail --silent ${url(sample)} |`] : []),
    `curl --fail-with-body ${url(withQuery(kind, options))}`,
    ...(key() ? ['-H "Authorization: Bearer $DODGEBURN_API_KEY"'] : []),
    "-H 'Prefer: wait=300' -H 'Accept: image/*'",
    ...(sample ? ["--data-binary @-"] : names.map(field)),
    `-o ${quoted(asPath(downloadName(picture, kind, options)))}`,
  ].join(" \\\n  ");
}

onChange(() => {
  const command = current?.kind ? commandFor(current) : "";
  if (command !== $("#command").textContent) write($("#copy"), "Copy");
  write($("#command"), command);
});
$("#copy").addEventListener("click", async ({ target }) => {
  getSelection().selectAllChildren($("#command"));
  // Browsers offer the clipboard only over HTTPS and on localhost.
  await navigator.clipboard?.writeText($("#command").textContent);
  write(target, navigator.clipboard ? "Copied" : "Selected: now copy it");
});
