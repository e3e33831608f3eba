// A file, or a bracket's files, sent once. The first job keeps them, and later ones name that job.

import { json, Refusal, withQuery } from "./api.js";
import { discard, resultOf } from "./jobs.js";

const NOT_KEPT = [404, 409];
const GONE = "The service no longer has this picture. Add the file again.";

export class Upload {
  #first = null;

  /** After a reload there are no `files`, only the `source`. */
  constructor({ files = null, source = null, expires = null }) {
    Object.assign(this, { files, source, expires });
  }

  /** Sends the files with a job, which `run` takes over if it is asked for the same. */
  async begin(kind, options, task) {
    if (this.source || this.#first) return;
    this.#first = { request: withQuery(kind, options), job: await this.#submit(kind, options, task) };
  }

  /** Runs a job and gives `await use(result)`. Only the job that keeps the upload is left behind. */
  async run(kind, options, task, use) {
    const first = this.#first;
    this.#first = null;
    const isBegun = first?.request === withQuery(kind, options);
    if (first && !isBegun) this.#release(first.job);
    const job = isBegun ? first.job : await this.#submit(kind, options, task);
    try {
      return await use(await resultOf(job, task));
    } finally {
      this.#release(job);
    }
  }

  preview(options, frame, task) {
    return this.#post("preview", { ...options, frame }, task, () =>
      this.#send(withQuery("preview", options), [this.files[frame]], task),
    );
  }

  /** The service sets the time when the first job ends. */
  async learnExpiry() {
    if (!this.source || this.expires) return;
    const job = await json("GET", `jobs/${this.source}`).catch(() => ({}));
    this.expires = Date.parse(job.expires_at) || null;
  }

  forget() {
    const id = this.source ?? this.#first?.job.id;
    if (id) discard(id);
    this.source = this.expires = this.#first = null;
  }

  #release({ id }) {
    if (id !== this.source) discard(id);
  }

  #submit(kind, options, task) {
    return this.#post(kind, options, task, async () => {
      try {
        const job = await this.#send(withQuery(kind, { ...options, keep: true }), this.files, task);
        this.source ??= job.id;
        return job;
      } catch (error) {
        if (!error.isOfKeeping) throw error;
        return this.#send(withQuery(kind, options), this.files, task);
      }
    });
  }

  async #post(path, options, task, sendFiles) {
    if (this.source) {
      try {
        return await this.#send(withQuery(path, { ...options, source: this.source }), [], task);
      } catch (error) {
        if (!NOT_KEPT.includes(error.status)) throw error;
        this.source = this.expires = null;
      }
    }
    if (!this.files) throw new Refusal(404, GONE);
    return sendFiles();
  }

  /** A request that is all sent is not broken off: its job exists, and cancelling takes its id. */
  #send(path, files, { signal, report }) {
    signal.throwIfAborted();
    if (!files.length) return json("POST", path, { report });
    const body = new FormData();
    for (const file of files) body.append("file", file);
    const sending = new AbortController();
    let sent = 0;
    signal.addEventListener("abort", () => sent < 1 && sending.abort());
    report("Uploading", sent);
    const onUpload = (share) => report("Uploading", (sent = share));
    return json("POST", path, { body, signal: sending.signal, onUpload, report });
  }
}
