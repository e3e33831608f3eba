"""Who may use the service: API keys."""

import hashlib
import hmac
from typing import Annotated

from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.service import Current
from jobs.records import ProblemError
from runtime.settings import variable

ERRORS = {
    401: "This service needs an API key: send the header Authorization: Bearer KEY.",
    403: "The request's Host or Origin is not one that the service allows.",
    503: "The service's Redis is down or full.",
}

_bearer = HTTPBearer(
    auto_error=False, description=f"One of {variable('api_keys')}, if any are set."
)


def _digest(key: bytes) -> str:
    return hashlib.sha256(b"dodgeburn owner " + key).hexdigest()[:32]


async def identify(
    service: Current, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> str:
    """The caller, as jobs name their owner. No route declares a body, so none is read before."""
    if not service.settings.api_keys:
        return ""
    if credentials is None:
        raise ProblemError(401, ERRORS[401], {"WWW-Authenticate": "Bearer"})
    owner = _digest(credentials.credentials.encode("latin-1"))
    if any(hmac.compare_digest(owner, _digest(key.encode())) for key in service.settings.api_keys):
        return owner
    challenge = {"WWW-Authenticate": 'Bearer error="invalid_token"'}
    raise ProblemError(401, "The API key is not one of this service's.", challenge)


Owner = Annotated[str, Depends(identify)]
