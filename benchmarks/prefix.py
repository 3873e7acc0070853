"""The share of a 50-turn episode's input that repeats the request before it, from its first byte on.

It is counted in bytes of the tools, the system prompt and the messages, in the order in which providers cache them.
"""

import json
import os.path
from itertools import pairwise

from measure import Row, spent
from support.endpoint import PROVIDERS, Endpoint
from trees import chain_on

TURNS = 50


def prompt(request):
    """The marks that ask for caching are not part of what is cached."""
    parts = [request.body.get("tools"), request.body.get("system"), *request.messages]
    return "".join(map(json.dumps, parts)).replace(', "cache_control": {"type": "ephemeral"}', "")


def rows(options, folder):
    bench = chain_on(options.small, folder)
    for provider in PROVIDERS:
        with Endpoint(bench.reply) as endpoint:
            spent(bench.run(endpoint, TURNS, provider=provider))
        prompts = [prompt(request) for request in endpoint.requests]
        assert len(prompts) == TURNS
        same, sent = sum(len(os.path.commonprefix(pair)) for pair in pairwise(prompts)), sum(map(len, prompts))  # noqa: RUF071
        work, ratio = f"Unchanged prefix over {TURNS} turns, {provider}", same / sent
        yield Row(
            work, f"{same / 1000:,.0f} kB", f"all input: {sent / 1000:,.0f} kB", f"{ratio:.1%}", "90%", ratio >= 0.9
        )
