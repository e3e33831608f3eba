import re

import pytest

from runtime.settings import Settings, SetupError, load_settings, variable
from tests.service.deployment import ROOT


def test_the_manual_lists_exactly_the_settings_there_are():
    manual = (ROOT / "docs/deployment.md").read_text()
    listed = re.findall(r"^\| `(DODGEBURN_\w+)`", manual, re.MULTILINE)
    assert sorted(listed) == sorted(map(variable, Settings.model_fields))


@pytest.mark.parametrize(
    ("name", "value"),
    [("PORT", "http"), ("REDIS_URL", "http://:hunter2@host"), ("WEBHOOK_HOSTS", "hooks.example")],
)
def test_a_bad_setting_is_named_but_not_quoted(monkeypatch, name, value):
    monkeypatch.setenv(f"DODGEBURN_{name}", value)
    with pytest.raises(SetupError, match=f"DODGEBURN_{name}") as refusal:
        load_settings()
    assert value not in str(refusal.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "hdr.example"])
def test_an_address_beyond_loopback_needs_keys_or_outright_consent(host):
    with pytest.raises(SetupError, match="without API keys"):
        Settings(host=host, api_keys=" , ").require_safe_address()
    Settings(host=host, api_keys="key").require_safe_address()
    Settings(host=host, allow_anonymous=True).require_safe_address()


@pytest.mark.parametrize("names", ["photos.example", "localhost,photos.example:443", "*"])
def test_a_public_name_on_loopback_needs_keys_too(names):
    with pytest.raises(SetupError, match="ALLOWED_HOSTS without API keys"):
        Settings(allowed_hosts=names).require_safe_address()
    Settings(allowed_hosts=names, api_keys="key").require_safe_address()
    Settings(allowed_hosts="localhost:8443,[::1]").require_safe_address()
