// Requests to the service. URLs are relative, so that a proxy may add a prefix.

import { askForKey, key } from "./key.js";

export class Refusal extends Error {
  constructor(status, detail, retryAfter = 0) {
    super(detail);
    Object.assign(this, { status, retryAfter });
  }

  /** The same upload would be taken without `keep`. */
  get isOfKeeping() {
    return this.message.includes("DODGEBURN_MAX_KEPT_MB");
  }
}

const UNREACHABLE = "The service does not answer. Check that it is running, then try again.";
const UNREADABLE = "That is a folder, or a file that has moved or changed. Choose the image again.";

export function withQuery(path, options) {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const json = async (...call) => JSON.parse(await (await request(...call)).text());

/** Gives the answer as a Blob. It asks for a key if one is needed, and waits while there is no room. */
export async function request(method, path, call = {}) {
  for (;;) {
    const used = key();
    try {
      return await send(method, path, call);
    } catch (error) {
      if (error.status === 429 && error.retryAfter && !error.isOfKeeping) {
        call.report?.("The service is full: waiting for room");
        await new Promise((resolve) => setTimeout(resolve, 1000 * error.retryAfter));
      } else if (error.status !== 401) {
        throw error;
      } else if (key() === used) {
        const reason = used ? "The service does not accept that key." : "This service needs a key.";
        if (!(await askForKey(reason))) throw new Refusal(401, reason);
      }
    }
  }
}

/** This is XMLHttpRequest because fetch cannot report an upload. */
function send(method, path, { body, headers = {}, signal, onUpload }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open(method, path);
    xhr.responseType = "blob";
    if (key()) xhr.setRequestHeader("Authorization", `Bearer ${key()}`);
    for (const header of Object.entries(headers)) xhr.setRequestHeader(...header);
    if (onUpload) xhr.upload.onprogress = ({ loaded, total }) => onUpload(loaded / total);
    xhr.onload = async () => (xhr.status < 300 ? resolve(xhr.response) : reject(await refusalOf(xhr)));
    xhr.onerror = async () => reject(new Refusal(0, (await isReadable(body)) ? UNREACHABLE : UNREADABLE));
    xhr.onabort = () => reject(signal.reason);
    signal?.addEventListener("abort", () => xhr.abort());
    xhr.send(body);
  });
}

function isReadable(form = []) {
  const reads = [...form].map(([, file]) => file.slice(0, 1).arrayBuffer());
  return Promise.all(reads).then(() => true, () => false);
}

async function refusalOf(xhr) {
  const { status, response } = xhr;
  try {
    const { detail } = JSON.parse(await response.text());
    return new Refusal(status, detail, Number(xhr.getResponseHeader("Retry-After")));
  } catch {
    const cause = status === 413 ? "the file is too large for it" : `error ${status}`;
    return new Refusal(status, `A server in front of the service refused the request: ${cause}.`);
  }
}
