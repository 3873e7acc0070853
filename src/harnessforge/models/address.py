"""Where a model is served, and the key for it."""

import os
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from harnessforge.errors import InputError, ProviderError
from harnessforge.settings.model import ModelSettings

NO_KEY = "no-key"
"""The SDKs insist on a key, and a local server needs none."""
ENDPOINT_VARIABLES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL")
_SERVICES = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Address:
    provider: str
    model: str
    base_url: str | None
    """None for the provider's own service."""
    key_env: str
    key: str = field(repr=False)

    @property
    def url(self) -> str:
        """Always given to the SDK, which would otherwise take one from the environment."""
        return self.base_url or _SERVICES[self.provider]

    @property
    def local(self) -> bool:
        host = urlsplit(self.base_url or "").hostname or ""
        return is_loopback(host) or host == "0.0.0.0"

    @property
    def has_secret(self) -> bool:
        """The SDKs also send the headers of a variable, which is where a gateway's key often stands."""
        return self.key != NO_KEY or bool(os.environ.get(f"{self.provider.upper()}_CUSTOM_HEADERS"))

    @property
    def place(self) -> str:
        """For messages."""
        return self.base_url.partition("?")[0] if self.base_url else f"{self.provider}'s service"

    def without_key(self, text: str) -> str:
        """Servers quote a wrong key in their refusal."""
        return text if self.key == NO_KEY else text.replace(self.key, "[key]")


def endpoint_variable(provider: str) -> str:
    return os.environ.get(f"{provider.upper()}_BASE_URL", "")


def address_of(settings: ModelSettings, *, needs_key: bool = True) -> Address:
    if not settings.name:
        raise InputError("No model is named. Give --model openai/NAME or --model anthropic/NAME.")
    provider, _, model = settings.name.partition("/")
    if provider not in _SERVICES or not model.strip():
        raise InputError(
            f"{settings.name!r} is not a model's name. Write anthropic/NAME, "
            "or openai/NAME for any OpenAI-compatible endpoint, with --base-url."
        )
    base_url = (endpoint_variable(provider) if settings.base_url is None else settings.base_url) or None
    key_env = settings.key_env or f"{provider.upper()}_API_KEY"
    key = os.environ.get(key_env, "").strip()
    if needs_key and not key and (base_url is None or settings.key_env):
        raise ProviderError(f"{settings.name} needs a key. Set {key_env}, or name a local endpoint with --base-url.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{key_env} holds characters that no key has. Set it again.")
    return Address(provider, model, base_url and _checked_url(base_url, provider), key_env, key or NO_KEY)


def _checked_url(url: str, provider: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if "@" in url.partition("//")[2].partition("/")[0] or "?" in url:
        raise InputError("The base URL may hold no user name, password or query. Put the key in the environment.")
    if not valid:
        raise InputError("The base URL is not valid. Write it like http://127.0.0.1:8000/v1.")
    root = url.strip().rstrip("/")
    if provider == "anthropic":
        return root.removesuffix("/v1/messages").removesuffix("/v1")
    return root.removesuffix("/chat/completions")
