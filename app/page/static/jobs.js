// Following a job to its end. A `task` is `{ signal, report(text, share) }`.

import { json, Refusal, request } from "./api.js";
import { count } from "./words.js";

/** The job's result, whose `file()` and `file(name)` fetch the image and its stack's exposures. */
export async function resultOf(job, { signal, report }) {
  const url = `jobs/${job.id}`;
  while (job.status === "queued" || job.status === "running") {
    report(...describe(job));
    job = await json("GET", url, { headers: { Prefer: "wait=1" }, signal });
  }
  if (!job.result) throw new Refusal(job.error?.status, job.error?.detail ?? "The job was canceled.");
  report("Fetching the result");
  const file = (name) => request("GET", `${url}/${name ? `stack/${name}` : "result"}`, { signal });
  return { ...job.result, id: job.id, file };
}

/** The first DELETE of a job that has not ended only cancels it. */
export async function discard(id) {
  try {
    if ((await request("DELETE", `jobs/${id}`)).size) await request("DELETE", `jobs/${id}`);
  } catch {
    // It expires in any case.
  }
}

function describe({ status, progress, queue_position: ahead }) {
  if (status === "running") return ["Working", progress];
  return [ahead ? `Waiting behind ${count(ahead, "job")}` : "Waiting for a worker"];
}
