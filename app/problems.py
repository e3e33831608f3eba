"""Every error as application/problem+json."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from imaging.errors import ImageError
from jobs.records import Problem, ProblemError, image_problem
from jobs.store import storage_problem
from runtime.logs import fields

log = logging.getLogger("dodgeburn.api")

MEDIA_TYPE = "application/problem+json"


def problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def documented(errors: Mapping[int, str]) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`, from an example of the detail of each status."""
    return {
        status: {
            "description": detail,
            "content": {
                MEDIA_TYPE: {
                    "schema": {"$ref": "#/components/schemas/Problem"},
                    "example": Problem.of(status, detail).model_dump(),
                }
            },
        }
        for status, detail in errors.items()
    }


def redis_problem(error: RedisError) -> ProblemError:
    if "No space left" in str(error):
        return ProblemError(507, "The disk of the service's Redis is full.", {"Retry-After": "30"})
    return ProblemError(503, "The service's Redis is down or full.", {"Retry-After": "5"})


def _allow(request: Request) -> dict[str, str] | None:
    """Starlette's own Allow has the methods of only the first route on a path."""
    path = getattr(request.scope.get("route"), "path", None)
    methods = request.app.openapi()["paths"].get(path)
    return {"Allow": ", ".join(sorted(methods)).upper()} if methods else None


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            detail = f"{error.detail}: {request.method} {request.url.path}. See /docs."
            headers = _allow(request) if error.status_code == 405 else None
            return problem_response(Problem.of(error.status_code, detail), headers or error.headers)
        case RequestValidationError():
            faults = (f"{x['loc'][1]}={x['input']!r}: {x['msg']}." for x in error.errors())
            return problem_response(Problem.of(422, " ".join(faults)))
        case ClientDisconnect():
            return problem_response(Problem.of(400, "The upload was broken off."))
        case ImageError():
            refusal = image_problem(error)
        case RedisError() | OSError():
            log.error("storage failed", extra=fields(request_id=request.state.id, error=str(error)))
            refusal = storage_problem(error) if isinstance(error, OSError) else redis_problem(error)
        case _:
            assert isinstance(error, ProblemError)
            refusal = error
    return problem_response(refusal.problem, refusal.headers)


def answer_errors_as_problems(app: FastAPI) -> None:
    of_requests = (HTTPException, RequestValidationError, ClientDisconnect)
    for kind in (*of_requests, ImageError, RedisError, OSError, ProblemError):
        app.add_exception_handler(kind, _answer)
