"""Every DODGEBURN_* variable."""

import base64
import hashlib
import ipaddress
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote, urlsplit

from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from imaging.limits import DEFAULT_MAX_PIXELS

PREFIX = "DODGEBURN_"
MEGA = 1_000_000
EXIT_MISCONFIGURED = os.EX_CONFIG  # tells the supervisor that a restart cannot help
LONGEST_SOCKET_PATH = 100  # sun_path holds 104 bytes on macOS and 108 on Linux


class SetupError(Exception):
    """The service cannot start as it is set up. The message says what to change."""


def _split(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]


class Settings(BaseSettings):
    """docs/deployment.md describes each. Times are seconds."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    root_path: str = Field(default="", pattern=r"^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*/?$")
    data_dir: Path = Field(default=Path("~/.local/share/dodgeburn"))
    redis_url: str | None = Field(default=None, pattern="^(rediss?|unix)://", repr=False)
    s3_url: str | None = Field(default=None, pattern="^s3://[^/]")
    s3_endpoint: str | None = None
    workers: Count | None = None
    device: str | None = None
    sd15_source: str | None = None
    sd15_exact: bool = False

    api_keys: CommaList = Field(default=[], repr=False)
    allow_anonymous: bool = False
    allowed_hosts: CommaList = []
    cors_origins: CommaList = []
    webhook_hosts: CommaList = []
    webhook_secret: str | None = Field(default=None, repr=False)

    max_upload_mb: Positive = 512
    max_kept_mb: float = Field(default=2000, ge=0, allow_inf_nan=False)
    max_pixels: Count = DEFAULT_MAX_PIXELS
    max_queue: Count = 1000
    max_queue_per_key: Count = 250
    max_wait: Count = 300
    min_free_mb: float = Field(default=256, ge=0)
    upload_timeout: Positive = 30
    idle_timeout: Positive = 30

    result_ttl: Count = 86_400
    queue_timeout: Positive = 7 * 86_400
    stall_timeout: Positive = 300
    drain_timeout: Positive = 60
    lease: Positive = 10
    max_attempts: Count = 3

    log_format: Literal["auto", "json", "text"] = "auto"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    @field_validator("root_path")
    @classmethod
    def _without_last_slash(cls, path: str) -> str:
        return path.rstrip("/")

    @model_validator(mode="after")
    def _webhooks_can_be_signed(self) -> Self:
        if self.webhook_hosts and len(self.webhook_key) < 24:
            raise ValueError(
                f"{variable('webhook_hosts')} needs {variable('webhook_secret')}: whsec_ and 24 or "
                "more bytes in base64, as from: echo whsec_$(openssl rand -base64 32)"
            )
        return self

    @property
    def webhook_key(self) -> bytes:
        return base64.b64decode((self.webhook_secret or "").removeprefix("whsec_") + "==")

    @property
    def max_upload_bytes(self) -> int:
        return round(self.max_upload_mb * MEGA)

    @property
    def redis_socket(self) -> Path:
        """Where the private Redis of this data folder listens."""
        path = self.data_dir / "redis" / "redis.sock"
        if len(bytes(path)) <= LONGEST_SOCKET_PATH:
            return path
        digest = hashlib.sha256(bytes(path)).hexdigest()[:16]
        return Path(tempfile.gettempdir(), f"dodgeburn-{digest}", path.name)

    @property
    def redis_address(self) -> str:
        return self.redis_url or f"unix://{quote(str(self.redis_socket))}"

    @property
    def allowed_host_names(self) -> set[str]:
        return {host_name(f"//{host}") for host in self.allowed_hosts} - {""}

    def require_safe_address(self) -> None:
        """A public name that reaches loopback means a proxy, and so anyone beyond it."""
        if self.api_keys or self.allow_anonymous:
            return
        if not is_loopback(self.host):
            exposure = f"listen on {self.host}"
        elif not all(map(is_loopback, self.allowed_host_names)):
            exposure = f"answer to the names in {variable('allowed_hosts')}"
        else:
            return
        raise SetupError(
            f"Refusing to {exposure} without API keys. Set {variable('api_keys')}, "
            f"or {variable('allow_anonymous')}=true to let in anyone who can reach it."
        )


def variable(setting: str) -> str:
    return PREFIX + setting.upper()


def host_name(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def load_settings() -> Settings:
    """Read the environment. Errors name the variable but never its value, which may be secret."""
    try:
        return Settings()
    except ValidationError as error:
        faults = [
            f"{variable(str(fault['loc'][0]))}: {fault['msg']}" if fault["loc"] else fault["msg"]
            for fault in error.errors()
        ]
        raise SetupError("\n".join(faults)) from None
