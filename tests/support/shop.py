"""A small project whose history holds one of each thing that a planner meets."""

from support.repos import Repo

SETTINGS = """
[plan]
min_lines = 5
repeats = 2
[environment]
test_timeout = 3
[github]
enabled = false
"""
MANIFEST = '[project]\nname = "shop"\nversion = "1.0"\nlicense = "MIT"\ndependencies = [{}]\n'
CART = "def total(prices):\n    return sum(prices)\n"
CART_TESTS = """from shop import cart


def test_total():
    assert cart.total([1, 2]) == 3


def test_old_failure():
    assert cart.total([]) is None


def test_other_old_failure():
    raise OSError
"""
DISCOUNT = "\n\ndef apply_discount(price, percent):\n    return price - price * percent // 100\n"
DISCOUNT_TEST = "\n\ndef test_discount():\n    assert cart.apply_discount(200, 10) == 180\n"
BULK = "\n\ndef bulk_discount(prices):\n    return apply_discount(total(prices), len(prices))\n"
BULK_TEST = """

def test_bulk_discount():
    assert cart.bulk_discount([50, 50]) == 98
"""
TEXT = "def shout(words):\n    return words.upper()\n"
TEXT_TESTS = "from shop.text import shout\n\n\ndef test_shout():\n    assert shout('a') == 'A'\n"
SLUG = "\n\ndef make_slug(title):\n    parts = title.lower().split()\n    return '-'.join(parts)\n"
SLUG_TESTS = (
    TEXT_TESTS.replace("import shout", "import make_slug, shout")
    + "\n\ndef test_slug():\n    assert make_slug('Red Hat') == 'red-hat'\n"
)
UNSTEADY_TESTS = """import random
import time

import pytest

from shop import luck


@pytest.mark.parametrize("draw", range(60))
def test_coin(draw):
    assert random.random() < 0.5


def test_waits():
    time.sleep(0 if luck.READY else 600)
"""
LABEL = "import six\n\n\ndef as_label(data):\n    text = six.ensure_text(data)\n    return text.title()\n"
LABEL_TESTS = "from shop.labels import as_label\n\n\ndef test_label():\n    assert as_label(b'tea pot') == 'Tea Pot'\n"


def build_shop(path):
    """The repository. Its `named` holds commit ids by a short name."""
    repo, notes = Repo(path), []
    repo.named = {}

    def commit(name, message, files, note=None, tag=None):
        notes[:0] = [f"- {note}\n"] if note else []
        repo.named[name] = repo.commit(message, files | {"CHANGES.md": "# Changes\n\n" + "".join(notes)}, tag)

    first = {
        "pyproject.toml": MANIFEST.format(""),
        "shop/__init__.py": '__version__ = "1.0"\n',
        "shop/cart.py": CART,
        "shop/text.py": TEXT,
        "shop/luck.py": "READY = False\n",
        "tests/test_cart.py": CART_TESTS,
        "tests/test_text.py": TEXT_TESTS,
    }
    commit("first", "Start", first, tag="v1.0")
    discount = {"shop/cart.py": CART + DISCOUNT, "tests/test_cart.py": CART_TESTS + DISCOUNT_TEST}
    commit("discount", "Add discounts", discount, "Add `apply_discount`, which takes a percentage off a price.")
    commit("slug", "Add slugs", {"shop/text.py": TEXT + SLUG, "tests/test_text.py": SLUG_TESTS}, "Add `make_slug`.")
    commit("docs", "Write a guide", {"docs/guide.md": "Use apply_discount for a sale.\n"})
    bulk = {"shop/cart.py": CART + DISCOUNT + BULK, "tests/test_cart.py": CART_TESTS + DISCOUNT_TEST + BULK_TEST}
    commit("bulk", "Add bulk discounts", bulk, "Add `bulk_discount`: one percent off for each item.")
    label = {"pyproject.toml": MANIFEST.format('"six"'), "shop/labels.py": LABEL, "tests/test_labels.py": LABEL_TESTS}
    commit("label", "Add labels", label, "Add `as_label`, which turns bytes into a title.")
    tidy = {"shop/text.py": TEXT.replace("words", "phrase") + SLUG, "tests/test_text.py": "# Text.\n" + SLUG_TESTS}
    commit("tidy", "Rename a parameter", tidy)
    broken = {"shop/pay.py": "FEE = 1\n", "tests/test_pay.py": "import not_installed\n\n\ndef test_fee():\n    pass\n"}
    commit("broken", "Add a fee", broken)
    commit("unsteady", "Be ready", {"shop/luck.py": "READY = True\n", "tests/test_luck.py": UNSTEADY_TESTS})
    commit("release", "Release 1.1", {"shop/__init__.py": '__version__ = "1.1"\n'}, tag="v1.1")
    return repo
