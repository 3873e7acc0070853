import socket
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from importlib import import_module

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.endpoint import PROVIDERS, CutOff, Endpoint, Refusal, Stall, bash, signature, submit, together

from harnessforge.errors import ContextFullError, InputError, ProviderError
from harnessforge.jobs import side_by_side
from harnessforge.models import connect
from harnessforge.models.openai_chat import read_reply
from harnessforge.records.messages import Message, Reply, Tool, ToolCall, Usage
from harnessforge.settings.model import ModelSettings

both = pytest.mark.parametrize("provider", PROVIDERS)
PROMPT = [Message(role="system", content="Be brief."), Message(role="user", content="Go.")]
TOOLS = [Tool("bash", "Runs a command.", {"type": "object", "properties": {"command": {"type": "string"}}})]
KEY = "made-up-key-0123456789"


def model_at(endpoint, provider="openai", **settings):
    return connect(msgspec.convert(endpoint.settings(provider) | settings, ModelSettings))


def answered(reply):
    """The history after a reply, by way of its record."""
    reply = msgspec.json.decode(msgspec.json.encode(reply), type=Reply)
    said = Message(
        role="assistant", content=reply.text, reasoning=reply.reasoning, calls=reply.calls, opaque=reply.opaque
    )
    results = [Message(role="tool", content="done", call_id=call.id) for call in reply.calls]
    return [*PROMPT, said, *(results or [Message(role="user", content="Go on.")])]


@both
def test_prose_reasoning_and_parallel_calls_arrive_and_the_signature_goes_back(provider):
    scripted = msgspec.structs.replace(together(bash("ls", "Look."), bash("pwd")), reasoning="先想一想")
    with Endpoint([scripted, "ok"]) as endpoint:
        model = model_at(endpoint, provider)
        reply = model.complete(PROMPT, TOOLS).reply
        model.complete(answered(reply), TOOLS)
    assert (reply.text, reply.reasoning) == ("Look.", "先想一想")
    assert [call.parsed() for call in reply.calls] == [{"command": "ls"}, {"command": "pwd"}]
    assert signature("先想一想") in str(endpoint.requests[1].messages)


def test_reasoning_goes_back_in_the_field_it_came_in():
    fields = {"reasoning": "Hm.", "reasoning_details": [{"type": "reasoning.encrypted", "data": "AAA="}]}
    with Endpoint([Reply(text="Hi.", opaque=fields), "ok"]) as endpoint:
        model = model_at(endpoint)
        reply = model.complete(PROMPT).reply
        model.complete(answered(reply))
    assert reply.reasoning == "Hm."
    assert endpoint.requests[1].messages[2] == {"role": "assistant", "content": "Hi.", **fields}


@both
def test_whatever_the_model_replies_can_be_sent_back(provider):
    calls = st.builds(
        ToolCall, st.just(""), st.text(max_size=5), st.sampled_from(["", "{}", '{"a": 1', "[1]", '{"a":"b"}'])
    )
    words = st.sampled_from(["", " \n", "word"])
    with Endpoint() as endpoint:
        model = model_at(endpoint, provider)

        @given(
            st.builds(
                Reply, text=words, reasoning=words, calls=st.lists(calls, max_size=3).map(tuple), opaque=st.none()
            )
        )
        def check(scripted):
            endpoint.script = [scripted, "ok"]
            assert model.complete(answered(model.complete(PROMPT, TOOLS).reply), TOOLS).reply.text == "ok"

        check()


def test_calls_that_share_an_id_get_their_own():
    with Endpoint([Reply(calls=(ToolCall("0", "bash", "{}"),) * 2)]) as endpoint:
        assert len({call.id for call in model_at(endpoint).complete(PROMPT).reply.calls}) == 2


@both
def test_a_call_that_ran_out_of_tokens_is_not_whole_even_if_the_server_closed_it(provider):
    with Endpoint([CutOff(together(bash("ls"), bash("rm -r build"))), CutOff(submit())]) as endpoint:
        model = model_at(endpoint, provider)
        assert [call.parsed() for call in model.complete(PROMPT).reply.calls] == [{"command": "ls"}, None]
        assert model.complete(PROMPT).reply.calls[0].parsed() is None


def test_anthropic_conversations_are_marked_for_the_cache_and_single_questions_are_not():
    with Endpoint([bash("ls"), "ok", "ok"]) as endpoint:
        model = model_at(endpoint, "anthropic")
        model.complete(answered(model.complete(PROMPT, TOOLS).reply), TOOLS)
        model.ask("Be brief.", "Why?")
    _, second, question = endpoint.requests
    marked = ["cache_control" in message["content"][-1] for message in second.messages]
    assert marked == [True, False, True] and "cache_control" in second.body["system"][-1]
    assert "cache_control" not in str(question.body)


@both
def test_sampling_settings_are_sent_only_when_set(provider):
    with Endpoint(["a", "b"]) as endpoint:
        model_at(endpoint, provider).complete(PROMPT)
        model_at(endpoint, provider, temperature=0, max_tokens=9, extra_body={"top_k": 20}).complete(PROMPT)
    plain, tuned = (request.body for request in endpoint.requests)
    assert "temperature" not in plain and "tools" not in plain
    assert (tuned["temperature"], tuned["max_tokens"], tuned["top_k"]) == (0, 9, 20)


def test_retry_after_may_be_a_date():
    with Endpoint([Refusal(503, wait=formatdate(time.time() - 5, usegmt=True)), "ok"]) as endpoint:
        assert model_at(endpoint).complete(PROMPT).reply.text == "ok"


@pytest.mark.parametrize(
    "refusal", [Refusal(400), Refusal(429, "insufficient_quota"), Refusal(429, wait=86400), Refusal(307)], ids=str
)
def test_a_refusal_that_waiting_cannot_cure_is_not_retried(refusal):
    with Endpoint([refusal, "ok"]) as endpoint, pytest.raises(ProviderError, match=f"HTTP {refusal.status}"):
        model_at(endpoint).complete(PROMPT)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    "refusal",
    [
        Refusal(400, "This model's maximum context length is 8192 tokens."),
        Refusal(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        Refusal(500, "the request exceeds the available context size"),
        Refusal(413),
    ],
    ids=str,
)
def test_a_full_context_is_told_apart_and_not_resent(refusal):
    with Endpoint([refusal, "ok"]) as endpoint, pytest.raises(ContextFullError):
        model_at(endpoint).complete(PROMPT)
    assert len(endpoint.requests) == 1


@both
@pytest.mark.parametrize("drip", [None, 0.02])
def test_the_deadline_covers_the_whole_body(provider, drip):
    with Endpoint([Stall(bash("ls"), drip)]) as endpoint, pytest.raises(ProviderError, match=r"within 0\.3 s"):
        model_at(endpoint, provider, timeout=0.3, retries=0).complete(PROMPT)


def test_calls_at_once_are_bounded():
    pair, inside, most = threading.Barrier(2), [], []

    def script(request):
        inside.append(request)
        pair.wait(30)
        time.sleep(0.02)
        most.append(len(inside))
        pair.wait(30)
        inside.pop()
        return "ok"

    with Endpoint(script) as endpoint:
        model = model_at(endpoint, max_calls=2)
        side_by_side(lambda _: model.complete(PROMPT), range(8), 8)
    assert max(most) == 2


TOKENS = {"input": 10_000, "cached": 6_000, "cache_write": 3_000, "output": 500}


@both
def test_cost_by_the_settings_prices(provider):
    prices = {"input": 2, "output": 10, "cached": 0.2, "cache_write": 2.5}
    with Endpoint(["ok"], usage=TOKENS) as endpoint:
        usage = model_at(endpoint, provider, prices=prices).complete(PROMPT).usage
    assert msgspec.structs.asdict(usage) == TOKENS | {"cost": pytest.approx((2_000 + 1_200 + 7_500 + 5_000) / 1e6)}


def test_cost_by_the_list_price():
    with Endpoint(["ok"], model="claude-haiku-4-5", usage=TOKENS) as endpoint:
        usage = model_at(endpoint, "anthropic").complete(PROMPT).usage
    assert usage.cost == pytest.approx((1_000 * 1 + 6_000 * 0.1 + 3_000 * 1.25 + 500 * 5) / 1e6)


@pytest.mark.parametrize("name", ["hy3-internal", "Qwen/Qwen3-Coder-30B-A3B-Instruct"])
def test_the_price_of_a_model_served_in_house_is_unknown(name):
    with Endpoint(["ok"], model=name) as endpoint:
        model = model_at(endpoint)
        assert model.complete(PROMPT).usage.cost is None
    with pytest.raises(InputError, match=r"price .* is unknown"):
        model.require_price()


def test_a_model_that_has_no_list_price_is_looked_up_once(tmp_path):
    code = (
        "import sys; from harnessforge.models import pricing_for; from harnessforge.settings import ModelSettings\n"
        "print(pricing_for(ModelSettings(name='openai/hy3-internal')).known, 'genai_prices' in sys.modules)"
    )
    env = {"HARNESSFORGE_CACHE": str(tmp_path)}
    answers = [subprocess.check_output([sys.executable, "-c", code], env=env, text=True) for _ in range(2)]
    assert answers == ["False True\n", "False False\n"]


@both
def test_check_takes_no_reply_and_learns_the_window(provider):
    with Endpoint(window=5000) as endpoint:
        model = model_at(endpoint, provider)
        model.check()
    assert (endpoint.requests, model.context_window) == ([], 5000)


@both
def test_check_asks_for_a_reply_where_no_models_are_listed(provider):
    with Endpoint(["ok"], lists=False) as endpoint:
        model_at(endpoint, provider).check()
    assert len(endpoint.requests) == 1


class LlamaCpp(Endpoint):
    """Lists its model as llama-server does."""

    def finish_request(self, request, client_address):
        entry = {"id": self.model, "owned_by": "llamacpp", "meta": {"n_ctx": 2048, "n_ctx_train": 8192}}

        class Handler(self.RequestHandlerClass):
            def do_GET(self):
                self.send(200, {"data": [entry]})

        Handler(request, client_address, self)


def test_the_window_of_llama_cpp_is_what_it_serves_and_not_what_was_trained():
    with LlamaCpp() as endpoint:
        model = model_at(endpoint)
        model.check()
    assert (endpoint.requests, model.context_window) == ([], 2048)


@pytest.mark.parametrize(("server", "provider"), [(LlamaCpp, "openai"), *((Endpoint, one) for one in PROVIDERS)])
def test_check_finds_that_tools_never_reach_the_model(server, provider):
    with server(lambda _: "ok", lists=False) as endpoint:
        model = model_at(endpoint, provider)
        model.check(tools=True)
        endpoint.usage = {"input": 0}
        model.check(tools=True)
        endpoint.usage = {"input": 25}
        model.check()
        with pytest.raises(ProviderError, match=r'does not show tools .*protocol = "text"'):
            model.check(tools=True)


def test_a_server_that_has_tools_turned_off_is_not_waited_for():
    with (
        Endpoint([Refusal(500, "tools param requires --jinja flag", wait=0), "ok"]) as endpoint,
        pytest.raises(ProviderError, match='protocol = "text"'),
    ):
        model_at(endpoint).complete(PROMPT, TOOLS)


@pytest.mark.parametrize("quoted", ["raise the context length", "insufficient_quota"])
def test_a_reply_that_the_server_cannot_parse_is_asked_for_again_whatever_it_says(quoted):
    unread = Refusal(500, f"Failed to parse input at pos 22: {quoted}", wait=0)
    with Endpoint([unread, "ok", unread, unread]) as endpoint:
        model = model_at(endpoint, retries=1)
        assert model.complete(PROMPT).reply.text == "ok"
        with pytest.raises(ProviderError, match="cannot read the model's reply"):
            model.complete(PROMPT)


@both
def test_check_names_a_wrong_key_without_showing_it(provider, monkeypatch):
    monkeypatch.setenv("OUR_KEY", KEY + "\n")
    with Endpoint(key="another") as endpoint:
        model = model_at(endpoint, provider, key_env="OUR_KEY")
        with pytest.raises(ProviderError, match="Set OUR_KEY") as caught:
            model.check()
        endpoint.key = KEY
        model.check()
    assert KEY not in f"{caught.getrepr(chain=True)} {model.address}"


@both
def test_check_names_a_wrong_model_path_or_port(provider):
    with Endpoint() as endpoint, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for wrong, words in [
            ({"name": f"{provider}/other"}, "--model"),
            ({"base_url": endpoint.url + "2"}, "--base-url"),
            ({"base_url": f"http://127.0.0.1:{unused.getsockname()[1]}"}, "server is up"),
        ]:
            with pytest.raises(ProviderError, match=words):
                model_at(endpoint, provider, retries=0, **wrong).check()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "No model"),
        ({"name": "gpt-5"}, "openai/NAME"),
        ({"name": "anthropic/claude"}, "ANTHROPIC_API_KEY"),
        ({"name": "openai/x", "base_url": "localhost:8000"}, "not valid"),
        ({"name": "openai/x", "base_url": "http://localhost:port"}, "not valid"),
        ({"name": "openai/x", "base_url": f"http://me:{KEY}@localhost/v1"}, "password"),
    ],
)
def test_bad_settings_are_refused_before_any_request(settings, words):
    with pytest.raises((InputError, ProviderError), match=words) as caught:
        connect(ModelSettings(**settings))
    assert KEY not in str(caught.value)


@both
def test_an_empty_base_url_is_the_providers_own_service_whatever_the_environment_says(provider, monkeypatch):
    sdk_default = import_module(provider).Client(api_key=KEY).base_url
    with Endpoint(["ok"]) as endpoint:
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", endpoint.url)
        unset, empty = (ModelSettings(name=f"{provider}/scripted", base_url=url) for url in (None, ""))
        assert connect(unset).complete(PROMPT).reply.text == "ok"
    with pytest.raises(ProviderError, match="needs a key"):
        connect(empty)
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    _, client = connect(empty)._transport._connected()  # Makes no request.
    assert client.base_url == sdk_default


@both
def test_a_local_endpoint_is_not_reached_through_a_proxy(provider, monkeypatch):
    with Endpoint(["ok"]) as endpoint, Endpoint() as proxy:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        assert model_at(endpoint, provider).complete(PROMPT).reply.text == "ok"


@both
def test_token_counts_of_another_type_still_make_a_readable_record(provider):
    with Endpoint(["ok"], usage={"input": 12.0, "output": 3.0}) as endpoint:
        usage = model_at(endpoint, provider).ask("Be brief.", "Go.").usage
    assert msgspec.json.decode(msgspec.json.encode(usage), type=Usage) == Usage(input=12, output=3)


def test_a_reply_that_no_record_could_hold_is_the_providers_fault():
    odd = Reply(opaque={"tool_calls": [{"id": "a", "function": {"name": 7, "arguments": "{}"}}]})
    with Endpoint([odd]) as endpoint, pytest.raises(ProviderError, match="holds no reply"):
        model_at(endpoint, retries=0).complete(PROMPT, TOOLS)


def test_arguments_that_run_away_into_brackets_are_malformed():
    assert ToolCall("a", "bash", '{"command": ' + "[" * 100_000).parsed() is None


def test_a_call_that_a_filter_cut_off_is_not_whole():
    message = {"tool_calls": [{"id": "a", "function": {"name": "bash", "arguments": '{"command": "rm -r src"}'}}]}
    assert read_reply(message, "content_filter").calls[0].parsed() is None
