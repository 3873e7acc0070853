"""One small change in a real repository, and what the writer makes of it."""

from textwrap import dedent

from harnessforge.disclosure import file_edits
from harnessforge.ecosystems import ecosystem_for
from harnessforge.planning.writing import Draft, Writer
from harnessforge.records.forge import Forge
from harnessforge.records.plan import Proof
from harnessforge.records.store import EMPTY_TREE, Store
from harnessforge.settings.environment import EnvironmentSpec
from support.repos import tree

CLIENT = '''
class Client:
    """Sends requests."""

    def __init__(self, url):
        self.url = url

    def send(self, body):
        return len(body)
'''
RETRYING = '''
class _RetryBudget:
    """Counts the attempts that are left."""

    def __init__(self, attempts):
        self.left = attempts


class Client:
    """Sends requests."""

    def __init__(self, url, retries=0):
        self.url = url
        self._retry_budget = _RetryBudget(max(retries, 0) + 1)

    def send(self, body):
        if self._retry_budget.left < 1:
            raise ValueError(f"Gave up on {self.url!r} after too many attempts.")
        return len(body)
'''
BASE = {"src/net/__init__.py": "from net.client import Client\n", "src/net/client.py": CLIENT, "CHANGES.md": "# 1.0\n"}
RETRIES = {
    "src/net/client.py": RETRYING,
    "CHANGES.md": "# 1.0\n\n- Add retries to `Client`. #481\n",
    "tests/test_client.py": """
        from net import Client

        def test_send_with_retries():
            assert Client("a", retries=2).send("xy") == 2
        """,
}


class History:
    """`before`, then one commit for each `(message, files)`. The targets are the tests that they add or change."""

    def __init__(self, folder, *commits, before=None, language="python", **settings):
        self.store, self.ecosystem = Store(folder / "store.git", create=True), ecosystem_for(language)
        ids, files = [], EMPTY_TREE
        for message, edits in [("Start", (BASE if language == "python" else {}) | (before or {})), *commits]:
            files = tree(self.store, {path: text and dedent(text) for path, text in edits.items()}, files)
            ids.append(self.store.commit(files, message, ids[-1:]))
        targets = [
            f"{edit.path}::{symbol.name.replace('.', '::')}"
            for edit in file_edits(self.store, self.ecosystem, ids[0], ids[-1], ["test"])
            for symbol in edit.symbols
            if symbol.name.rpartition(".")[2].startswith(("test_", "Test"))
            and symbol.kind == "function"
            and edit.touches(symbol)
        ]
        proof = Proof(start=ids[0], end=ids[-1], environment=EnvironmentSpec(), test_files=[], targets=targets)
        self.draft = Draft(ids[0], ids[-1], ids[1:], proof)
        repo = "acme/net" if "github" in settings else None
        self.writer = Writer(Forge(folder / "forge", **settings), self.store, self.ecosystem, repo)

    def write(self):
        return self.writer.write(self.draft)

    def check(self, description):
        return self.writer.check(self.draft, description)


def section(description, title):
    return description.partition(f"## {title}\n")[2].partition("\n## ")[0]
