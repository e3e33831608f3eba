// The service, as the page uses it. URLs are relative, so that a proxy may add a prefix.

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const key = {
  get: () => sessionStorage.getItem("key") ?? "",
  set: (value) => sessionStorage.setItem("key", value),
};

const UNREACHABLE = "The service does not answer. Check that it is running, then try again.";
const UNREADABLE = "That is a folder, or a file that has moved or changed. Choose the image again.";

const isReadable = (file = new Blob()) => file.slice(0, 1).arrayBuffer().then(() => true, () => false);

async function refusalOf({ status, response }) {
  try {
    return new Refusal(status, JSON.parse(await response.text()).detail);
  } catch {
    const cause = status === 413 ? "the file is too large for it" : `error ${status}`;
    return new Refusal(status, `A server in front of the service refused the request: ${cause}.`);
  }
}

/** Gives the answer as a Blob. This is XMLHttpRequest because fetch cannot report an upload. */
export function request(method, path, { body, headers = {}, signal, onUpload } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open(method, path.replace(/^\//, ""));
    xhr.responseType = "blob";
    if (key.get()) xhr.setRequestHeader("Authorization", `Bearer ${key.get()}`);
    for (const header of Object.entries(headers)) xhr.setRequestHeader(...header);
    if (onUpload) xhr.upload.onprogress = ({ loaded, total }) => onUpload(loaded / total);
    xhr.onload = async () => (xhr.status < 300 ? resolve(xhr.response) : reject(await refusalOf(xhr)));
    xhr.onerror = async () => reject(new Refusal(0, (await isReadable(body)) ? UNREACHABLE : UNREADABLE));
    xhr.onabort = () => reject(signal.reason);
    signal?.addEventListener("abort", () => xhr.abort());
    xhr.send(body);
  });
}

export const json = async (...call) => JSON.parse(await (await request(...call)).text());

export function withQuery(path, options) {
  const query = new URLSearchParams(options).toString();
  return query ? `${path}?${query}` : path;
}

export function preview(file, layer, { signal, report }) {
  const onUpload = (share) => (share < 1 ? report("Uploading", share) : report("Reading the file"));
  onUpload(0);
  return json("POST", withQuery("preview", layer ? { layer } : {}), { body: file, signal, onUpload });
}

/** Runs a job, fetches its files and leaves nothing on the service. Aborting cancels it. */
export async function runJob(kind, file, options, { signal, report }) {
  let job = await submit(withQuery(kind, options), file, signal, report);
  const url = `jobs/${job.id}`;
  try {
    while (job.status === "queued" || job.status === "running") {
      report(...describe(job));
      job = await json("GET", url, { headers: { Prefer: "wait=1" }, signal });
    }
    if (!job.result) throw new Refusal(job.error?.status, job.error?.detail ?? "The job was canceled.");
    report("Fetching the result");
    const fetched = async (image) => ({ ...image, blob: await request("GET", image.url, { signal }) });
    const stack = await Promise.all(job.result.stack.map(fetched));
    return { ...(await fetched(job.result)), stack };
  } finally {
    request("DELETE", url).catch(() => {}); // it expires in any case
  }
}

/** A finished upload is not broken off: its job exists, and cancelling it takes the answer's id. */
function submit(path, body, signal, report) {
  signal.throwIfAborted();
  const upload = new AbortController();
  let sent = 0;
  signal.addEventListener("abort", () => sent < 1 && upload.abort());
  report("Uploading", sent);
  const onUpload = (share) => report("Uploading", (sent = share));
  return json("POST", path, { body, signal: upload.signal, onUpload });
}

function describe({ kind, status, progress, queue_position: ahead }) {
  if (status === "running") {
    return [kind === "tonemap" ? "Tone mapping" : "Recovering highlights", progress];
  }
  return [ahead ? `Waiting behind ${ahead} ${ahead === 1 ? "job" : "jobs"}` : "Waiting for a worker"];
}
