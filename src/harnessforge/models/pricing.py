"""What tokens cost: by the settings' prices, else by the list that genai-prices ships. Nothing is downloaded."""

from contextlib import suppress
from functools import cached_property
from importlib.metadata import version

import msgspec

from harnessforge.models.address import Address, address_of
from harnessforge.records.files import digest, write_bytes
from harnessforge.records.messages import Json, Usage
from harnessforge.settings.base import cache_dir
from harnessforge.settings.model import ModelSettings, Prices


class Pricing:
    def __init__(self, address: Address, prices: Prices | None) -> None:
        self._address, self._prices = address, prices

    @property
    def known(self) -> bool:
        return self._prices is not None or self._seller is not None

    def priced(self, usage: Usage) -> Usage:
        """`usage` with its cost, which stays None if the price, or the count of tokens, is unknown."""
        if not (usage.input or usage.output) or not self.known:
            return usage
        # Some gateways leave cached tokens out of the input.
        usage = msgspec.structs.replace(usage, input=max(usage.input, usage.cached + usage.cache_write))
        cost = _at(self._prices, usage) if self._prices else self._listed(usage, self._seller or {})
        return msgspec.structs.replace(usage, cost=cost)

    @cached_property
    def _seller(self) -> Json | None:
        """The service at the base URL; else the provider, whose own models a gateway is taken to sell at list price.

        The list takes half a second to load, so the cache remembers each model that it does not have.
        """
        address = self._address
        key = digest(version("genai-prices"), address.provider, address.model, address.base_url)
        if (unlisted := cache_dir() / "unlisted-models" / key).exists():
            return None
        sellers = [{"provider_api_url": address.base_url}] if address.base_url else []
        for seller in [*sellers, {"provider_id": address.provider}]:
            with suppress(LookupError):
                if self._listed(Usage(input=1000, output=1000), seller):
                    return seller
        with suppress(OSError):
            write_bytes(unlisted, b"")
        return None

    def _listed(self, usage: Usage, seller: Json) -> float:
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cached,
            cache_write_tokens=usage.cache_write,
        )
        return float(genai_prices.calc_price(counts, self._address.model, **seller).total_price)


def pricing_for(settings: ModelSettings) -> Pricing:
    """For an estimate, which needs no key."""
    return Pricing(address_of(settings, needs_key=False), settings.prices)


def _at(prices: Prices, usage: Usage) -> float:
    cached = prices.input if prices.cached is None else prices.cached
    written = prices.input if prices.cache_write is None else prices.cache_write
    fresh = usage.input - usage.cached - usage.cache_write
    return (
        fresh * prices.input + usage.cached * cached + usage.cache_write * written + usage.output * prices.output
    ) / 1e6
