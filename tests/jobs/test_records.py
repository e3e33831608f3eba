from jobs.records import Record
from pipeline.kinds import InverseOptions

# As release 0.1 stores it. Never edit this: every later release must read it.
VERSION_1 = """
{"version": 1, "owner": "", "request_id": "r", "inputs": ["file"], "ticket": "6f1c-0a1b2c3d",
 "webhook": null, "idempotency_key": null, "fingerprint": null,
 "job": {"id": "6f1c", "kind": "inverse-tonemap", "status": "succeeded", "progress": 1.0,
  "queue_position": null, "filename": "a.jpg", "attempts": 1, "error": null,
  "options": {"format": "png", "headroom": 3.0, "stack": false, "max_size": null, "quality": 92,
   "metadata": "safe"},
  "created_at": "2027-01-02T10:00:00Z", "started_at": "2027-01-02T10:00:01Z",
  "finished_at": "2027-01-02T10:00:02Z", "expires_at": "2027-01-03T10:00:02Z",
  "result": {"url": "/jobs/6f1c/result", "media_type": "image/png", "size": 9, "width": 4,
   "height": 3, "model_version": "v", "used_gain_map": false, "stack": [], "seconds": {"read": 0.1},
   "encoding": {"primaries": "bt2020", "transfer": "pq", "scale": 10000.0, "headroom": null}}}}
"""


def test_a_record_of_version_1_opens_and_finds_its_files():
    record = Record.model_validate_json(VERSION_1)
    assert record.job.options == InverseOptions(format="png")
    assert (record.input_files, record.output_files) == (["6f1c.file"], ["6f1c-0a1b2c3d.result"])
