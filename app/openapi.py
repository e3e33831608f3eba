"""The OpenAPI description of what the job routes read by hand, so that uploads can stream."""

from typing import Any

from fastapi import Response

from app.parameters import Handling
from app.problems import documented
from jobs.records import Job
from pipeline.kinds import Kind
from pipeline.kinds.base import FileField

Schema = dict[str, Any]

BINARY = {"type": "string", "format": "binary"}
IMAGE = {"image/*": {"schema": BINARY}}
BYTES = {"application/octet-stream": {"schema": BINARY}}
# Client generators know no image types, and would drop a response that had only those.
FILE = IMAGE | BYTES
NO_SUCH_JOB = {404: "There is no such job. It may have expired or been deleted."}
UNREADABLE_JOB = {410: "The job's record cannot be read."}
NO_RESULT = "The job has no result: its status is canceled."
REFUSALS = {
    400: "The multipart body ends before its closing boundary.",
    404: "There is no job with the id in `source`. It may have expired or been deleted.",
    406: "Accept names only image types that this job cannot make.",
    408: "The upload stalled for 30 s (DODGEBURN_UPLOAD_TIMEOUT).",
    409: "The job in `source` was not given keep=true.",
    413: "The upload is 600 MB or more; the limit is 512 MB (DODGEBURN_MAX_UPLOAD_MB).",
    415: "The file is in no format that the service reads.",
    422: "exposure='9': Input should be less than or equal to 4.",
    429: "The service has 1000 unfinished jobs; the limit is 1000 (DODGEBURN_MAX_QUEUE).",
    500: "The worker crashed, hung or ran out of memory on each of 3 attempts.",
    507: "The service's disk is full.",
}


def _header(name: str, description: str) -> Schema:
    """It has no example, since Swagger UI would send that."""
    return {"name": name, "in": "header", "description": description, "schema": {"type": "string"}}


def _headers(**descriptions: str) -> Schema:
    return {
        name.replace("_", "-"): {"description": description, "schema": {"type": "string"}}
        for name, description in descriptions.items()
    }


PREFER = _header("Prefer", "`wait=N` holds the answer until the job ends, for N seconds.")
IDEMPOTENCY_KEY = _header("Idempotency-Key", "Repeating a request with its key gives the same job.")


def _option_schemas(kind: Kind) -> dict[str, Schema]:
    schemas: dict[str, Schema] = {}
    for model in (kind.options, Handling):
        schemas |= model.model_json_schema()["properties"]
    for schema in schemas.values():
        if "anyOf" in schema:  # in a query, null is spelled by leaving the option out
            schema |= schema.pop("anyOf")[0]
            del schema["default"]
    return schemas


def _file_schema(field: FileField) -> Schema:
    many = {"type": "array", "items": BINARY, "maxItems": field.most}
    return (many if field.most > 1 else BINARY) | {"description": field.description}


def submission(kind: Kind) -> Schema:
    # Options may be form fields too. A client told so would send each default twice.
    files = {name: _file_schema(field) for name, field in kind.file_fields.items()}
    form = {"type": "object", "properties": files, "additionalProperties": False}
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
        for name, schema in _option_schemas(kind).items()
    ]
    body = {
        "description": "The upload. Leave it out if `source` is given.",
        "content": {"multipart/form-data": {"schema": form}} | BYTES,
    }
    return {
        "status_code": 202,
        "response_model": Job,
        "responses": responses,
        "openapi_extra": {
            "parameters": [*query, PREFER, IDEMPOTENCY_KEY],
            "requestBody": body,
        },
    }


# FastAPI describes a 422 of its own on any route with parameters, unless there is a default.
_OTHER = {"default": documented({500: "The service met an error."})[500]}

POLL: Schema = {
    "response_model": Job,
    "responses": documented(NO_SUCH_JOB | UNREADABLE_JOB) | _OTHER,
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
        200: {"description": "The file.", "content": FILE, "headers": _VALIDATORS},
        206: {"description": "The range asked for.", "content": FILE, "headers": _VALIDATORS},
        304: {"description": "The client has this file already."},
    }
    | documented(NO_SUCH_JOB | UNREADABLE_JOB)
    | documented({409: NO_RESULT, 416: "The range lies outside the file."})
    | _OTHER,
    "openapi_extra": {
        "parameters": [
            _header("Range", "One range of bytes, such as `bytes=0-1023`."),
            _header("If-None-Match", "An ETag that the client has."),
        ]
    },
}
