"""A small proved chain, `shop`, and episodes on it.

    forge = shop_forge(tmp_path / "forge")
    results = play(forge, {"M1": [BREAK, TEST, SOLVE["M1"], SUBMIT]}, milestones=["M1"])

M1 adds `discount`, M2 adds `add_tax` to the same file, and M3 adds a `receipt` module that uses both.
"""

import json
from datetime import UTC, datetime

from harnessforge.api.run import run
from harnessforge.ecosystems import ecosystem_for
from harnessforge.records.documents import write_yaml
from harnessforge.records.episode import Seat
from harnessforge.records.files import write_bytes, write_json
from harnessforge.records.forge import Forge
from harnessforge.records.messages import Reply, ToolCall
from harnessforge.records.plan import HintSources, Milestone, Plan, Proof
from harnessforge.records.store import EMPTY_TREE, Store
from harnessforge.settings.environment import EnvironmentSpec
from support.repos import tree

DATE = datetime(2025, 3, 1, tzinfo=UTC)
MARKER = "upstream-only-9f3a"

PRICES = '''"""Prices, in cents."""


def total(prices):
    return sum(prices)


def cheapest(prices):
    return min(prices)


def dearest(prices):
    return max(prices)
'''
DISCOUNT = f"""def discount(price, percent):
    # {MARKER}
    if not 0 <= percent <= 100:
        raise ValueError("percent out of range")
    return price - price * percent // 100


"""
TAX = """

def add_tax(price, rate):
    return price + round(price * rate)
"""
RECEIPT = """from shop.prices import add_tax, discount, total


def receipt(prices, percent, rate):
    return f"due: {add_tax(discount(total(prices), percent), rate)}"
"""
BASE = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1.0"\nrequires-python = ">=3.11"\n',
    "shop/__init__.py": "",
    "shop/prices.py": PRICES,
    "tests/test_total.py": "from shop import prices\n\n\ndef test_total():\n    assert prices.total([1, 2]) == 3\n",
}
WITH_DISCOUNT = PRICES.replace("def cheapest", DISCOUNT + "def cheapest")
CHANGES = {
    "M1": {
        "shop/prices.py": WITH_DISCOUNT,
        "tests/test_discount.py": (
            "import pytest\n\nfrom shop import prices\n\n\n"
            "def test_discount():\n    assert prices.discount(200, 10) == 180\n\n\n"
            "def test_range():\n    with pytest.raises(ValueError):\n        prices.discount(200, 101)\n"
        ),
    },
    "M2": {
        "shop/prices.py": WITH_DISCOUNT + TAX,
        "tests/test_tax.py": (
            "from shop import prices\n\n\ndef test_tax():\n    assert prices.add_tax(100, 0.2) == 120\n"
        ),
    },
    "M3": {
        "shop/receipt.py": RECEIPT,
        "tests/test_receipt.py": (
            "def test_receipt():\n    from shop.receipt import receipt\n\n"
            "    assert receipt([150, 50], 50, 0.2) == 'due: 120'\n"
        ),
    },
}
DESCRIPTIONS = {
    "M1": "Add discounts.\n\n`shop.prices.discount(price, percent)` raises ValueError outside 0 to 100.",
    "M2": "Add tax.\n\n`shop.prices.add_tax(price, rate)` gives the price with tax.",
    "M3": "Print receipts.\n\n`shop.receipt.receipt(prices, percent, rate)` gives `due: N`.",
}
TOTAL = "tests/test_total.py::test_total"
TARGETS = {
    "M1": ["tests/test_discount.py::test_discount", "tests/test_discount.py::test_range"],
    "M2": ["tests/test_tax.py::test_tax"],
    "M3": ["tests/test_receipt.py::test_receipt"],
}


def shop_forge(directory, name="shop", *, changes=CHANGES, free=None, targets=TARGETS, **overrides):
    """A forge that holds the chain. `free` gives, by milestone, what upstream changes just before it."""
    forge = Forge(directory, **overrides)
    store, python = Store(forge.store_path(name), create=True), ecosystem_for("python")
    time = int(DATE.timestamp())
    end = store.commit(tree(store, BASE, EMPTY_TREE), "Start", time=time)
    environment = python.resolve(store, end, DATE, EnvironmentSpec())
    plan, guards = Plan(repo=name, license="MIT", milestones=[]), [TOTAL]
    for key, files in changes.items():
        start = store.commit(tree(store, free[key], end), "Free", [end], time) if free and key in free else end
        end = store.commit(tree(store, files, start), key, [start], time)
        store.keep(end)
        source = [path for path in files if path.startswith("shop/")]
        milestone = Milestone(
            id=key,
            feature=DESCRIPTIONS[key].partition(".")[0],
            kind="feature",
            description=DESCRIPTIONS[key],
            upstream_commits=[end],
            base_commit=start,
            verify_commit=end,
            source_lines=6,
            estimated_turns=20,
            hint_sources=HintSources(
                issue_body="Amounts are whole cents.", pr_title="It belongs with the prices.", pr_files=source
            ),
        )
        plan.milestones.append(milestone)
        proof = Proof(
            fingerprint=plan.fingerprint(milestone),
            start=start,
            end=end,
            date=DATE,
            environment=environment,
            test_files=python.test_files(store, end),
            targets=targets[key],
            guards=list(guards),
        )
        write_json(forge.proof_path(name, key), proof)
        guards += targets[key]
    write_yaml(forge.plan_path(name), plan)
    write_bytes(forge.dockerfile_path(name), python.runtime(environment).dockerfile().encode())
    return forge


def insert(code, before):
    """A command that puts `code` into shop/prices.py."""
    return (
        "python - <<'END'\nimport pathlib\npath = pathlib.Path('shop/prices.py')\n"
        f"path.write_text(path.read_text().replace({before!r}, {code + before!r}))\nEND"
    )


OWN_DISCOUNT = (
    "def discount(price, percent):\n    if percent < 0 or percent > 100:\n        raise ValueError(percent)\n"
    "    return price * (100 - percent) // 100\n\n\n"
)
SOLVE = {
    "M1": insert(OWN_DISCOUNT, "def cheapest"),
    "M2": "printf '\\n\\ndef add_tax(price, rate):\\n    return round(price * (1 + rate))\\n' >> shop/prices.py",
    "M3": (
        "cat > shop/receipt.py <<'END'\nfrom shop import prices as p\n\n\ndef receipt(prices, percent, rate):\n"
        "    return 'due: %d' % p.add_tax(p.discount(sum(prices), percent), rate)\nEND"
    ),
}
BREAK = "echo '# try again' >> shop/__init__.py"
TEST = "python -c 'import shop.prices as p; p.discount(1, 1)'"
SUBMIT = ("submit", {})
ASK = ("ask_mentor", {"question": "Where do I begin?"})


def reply(turn, number=1):
    """A command, a (tool, arguments) pair, or a list of those for parallel calls, as a reply."""
    if isinstance(turn, Reply):
        return turn
    calls = [
        ("bash", {"command": one}) if isinstance(one, str) else one
        for one in (turn if isinstance(turn, list) else [turn])
    ]
    return Reply(
        text=f"Step {number}.",
        calls=tuple(
            ToolCall(f"c{number}_{i}", tool, json.dumps(arguments)) for i, (tool, arguments) in enumerate(calls)
        ),
    )


class ScriptedDev:
    """Plays `turns[milestone]`, or `turns[milestone, rollout]`, or `turns[milestone, "hinted" or "unhinted"]`."""

    def __init__(self, turns, origin="model"):
        self.turns, self.origin = turns, origin

    def check(self):
        pass

    def seat(self, briefing):
        return Seat(
            dev="builtin", model="openai/script", origin=self.origin, prompt=briefing.prompt, tools=briefing.tools
        )

    def work(self, episode):
        info, fork = episode.info, episode.info.parent
        key = ("hinted" if fork.hint_level else "unhinted") if fork else info.rollout
        turns = self.turns.get((info.milestone_id, key), self.turns.get(info.milestone_id, []))
        for turn in turns[episode.turn - (fork.turn if fork else 0) :]:
            if not episode.done:
                episode.take_turn(reply(turn, episode.turn + 1))


def play(forge, turns, name="shop", *, origin="model", **options):
    """Runs the chain with scripted turns, and gives the results by episode id. The label is `run` unless set."""
    ran = run(forge, [name], dev=ScriptedDev(turns, origin), **options)
    ran.raise_errors()
    return ran.results
