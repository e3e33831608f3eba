"""The OpenAPI description of what the job routes read by hand, so that uploads can stream."""

from typing import Any

from fastapi import Response

from app.problems import documented
from jobs.records import Job
from pipeline.kinds import Kind

Schema = dict[str, Any]

BINARY = {"type": "string", "format": "binary"}
IMAGE = {"image/*": {"schema": BINARY}}
WEBHOOK = {
    "type": "string",
    "format": "uri",
    "description": "A URL on a host that the operator lists, to be told when the job has ended.",
}
NO_SUCH_JOB = {404: "There is no such job. It may have expired or been deleted."}
REFUSALS = {
    400: "The multipart body ends before its closing boundary.",
    408: "The upload stalled for 30 s (DODGEBURN_UPLOAD_TIMEOUT).",
    409: "The job has no result: its status is canceled.",
    413: "The upload is 600 MB or more; the limit is 512 MB (DODGEBURN_MAX_UPLOAD_MB).",
    415: "The file is in no format that the service reads.",
    422: "exposure='9': Input should be less than or equal to 4.",
    429: "The service has 1000 unfinished jobs; the limit is 1000 (DODGEBURN_MAX_QUEUE).",
    500: "The worker crashed, hung or ran out of memory on each of 3 attempts.",
    507: "The service's disk is full.",
}


def _header(name: str, description: str, example: str) -> Schema:
    schema = {"type": "string", "examples": [example]}
    return {"name": name, "in": "header", "description": description, "schema": schema}


def _headers(**descriptions: str) -> Schema:
    return {
        name.replace("_", "-"): {"description": description, "schema": {"type": "string"}}
        for name, description in descriptions.items()
    }


PREFER = _header("Prefer", "`wait=N` holds the answer until the job ends, for N seconds.", "wait=5")
IDEMPOTENCY_KEY = _header(
    "Idempotency-Key", "Repeating a request with its key gives the same job.", "order-1041"
)


def _option_schemas(kind: Kind) -> dict[str, Schema]:
    schemas = kind.options.model_json_schema()["properties"]
    for schema in schemas.values():
        if "anyOf" in schema:  # in a query, null is spelled by leaving the option out
            schema |= schema.pop("anyOf")[0]
            del schema["default"]
    return {**schemas, "webhook": WEBHOOK}


def submission(kind: Kind) -> Schema:
    options = _option_schemas(kind)
    files = {x.name: {**BINARY, "description": x.description} for x in kind.file_fields.values()}
    form = {
        "type": "object",
        "properties": files | options,
        "required": ["file"],
        "additionalProperties": False,
    }
    links = {
        operation: {"operationId": operation, "parameters": {"id": "$response.body#/id"}}
        for operation in ("get_job", "get_result", "delete_job")
    }
    location = _headers(Location="The job's URL.")
    responses = documented(REFUSALS)
    responses[429]["headers"] = _headers(Retry_After="Seconds to wait before trying again.")
    responses[202] = {"description": "The job is queued.", "headers": location, "links": links}
    responses[200] = {
        "description": "The job ended within `Prefer: wait`. With `Accept: image/*`, its result.",
        "model": Job,
        "content": dict(IMAGE),
        "headers": location,
    }
    query = [
        {"name": name, "in": "query", "description": schema["description"], "schema": schema}
        for name, schema in options.items()
    ]
    bodies = {
        "multipart/form-data": {"schema": form},
        "application/octet-stream": {"schema": BINARY},
    }
    return {
        "status_code": 202,
        "response_model": Job,
        "responses": responses,
        "openapi_extra": {
            "parameters": [*query, PREFER, IDEMPOTENCY_KEY],
            "requestBody": {"required": True, "content": bodies},
        },
    }


# FastAPI describes a 422 of its own on any route with parameters, unless there is a default.
_OTHER = {"default": documented({500: "The service met an error."})[500]}

POLL: Schema = {
    "response_model": Job,
    "responses": documented(NO_SUCH_JOB) | _OTHER,
    "openapi_extra": {"parameters": [PREFER]},
}
DELETE: Schema = {
    "response_model": Job,
    "response_description": "The job had not ended; this is how it did.",
    "responses": {204: {"description": "The job and its files are deleted."}}
    | documented(NO_SUCH_JOB)
    | _OTHER,
}
_VALIDATORS = _headers(ETag="Names these bytes.", Expires="When the file is removed.")
DOWNLOAD: Schema = {
    "response_class": Response,
    "responses": {
        200: {"description": "The file.", "content": IMAGE, "headers": _VALIDATORS},
        206: {"description": "The range asked for.", "content": IMAGE, "headers": _VALIDATORS},
        304: {"description": "The client has this file already."},
    }
    | documented(NO_SUCH_JOB)
    | documented({409: REFUSALS[409], 416: "The range lies outside the file."})
    | _OTHER,
    "openapi_extra": {
        "parameters": [
            _header("Range", "One range of bytes.", "bytes=0-1023"),
            _header("If-None-Match", "An ETag that the client has.", '"6f1c0d9b"'),
        ]
    },
}
