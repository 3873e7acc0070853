"""Settings for a model endpoint. Keys come from the environment, never from here."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from harnessforge.settings.base import Count, Positive, Section, Share, Timeout

NotNegative = Annotated[float, Meta(ge=0)]


class Prices(Section, frozen=True):
    """US dollars for a million tokens. Cached tokens cost as much as other input unless they have a price."""

    input: NotNegative
    output: NotNegative
    cached: NotNegative | None = None
    cache_write: NotNegative | None = None


class ModelSettings(Section, frozen=True):
    name: str | None = None
    """`openai/NAME` or `anthropic/NAME`."""
    base_url: str | None = None
    """Empty for the provider's own service. By default `OPENAI_BASE_URL` or `ANTHROPIC_BASE_URL`, else that service."""
    key_env: Annotated[str, Meta(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = None
    """The environment variable that holds the key, in place of the provider's usual one."""
    protocol: Literal["tools", "text"] = "tools"
    """`text` is for endpoints with no tool calls."""
    temperature: NotNegative | None = None
    top_p: Share | None = None
    max_tokens: Positive | None = None
    """The longest reply."""
    reasoning_effort: str | None = None
    extra_body: dict[str, Any] = {}
    """Further fields of every request, such as `top_k`."""
    context_window: Positive | None = None
    """In tokens. By default, what the endpoint's list of models says."""
    timeout: Timeout = 900
    """The deadline for one whole request."""
    retries: Count = 10
    max_calls: Positive | None = None
    """The most requests in flight at once. By default, one for each job."""
    check: bool = True
    """Whether to ask the endpoint about the key and the name before work starts."""
    prices: Prices | None = None
