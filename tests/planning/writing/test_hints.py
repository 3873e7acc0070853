from support.github import GitHubServer, pull
from support.tasks import RETRIES, History

from harnessforge.records.forge import Forge
from harnessforge.records.hints import read_hints
from harnessforge.records.plan import Milestone

DOCS = "# Background\n\nFlaky networks drop packets, so operators prefer patience over speed.\n"
MESSAGE = "Tolerate flaky networks (#481)\n\nA counter object wraps each transmission.\n\nAcked-by: Made Up <a@b>"
ISSUE = """\
<!-- Describe the bug -->
Uploads die whenever the proxy hiccups.\r
\r
```python
Client("a").send("x")
```

This patch cures everything for me:

diff --git a/src/net/client.py b/src/net/client.py
@@ -1,2 +1,3 @@
 class Client:
+    patched = True

Alternatively consider something along these lines:

```python
self._retry_budget = _RetryBudget(max(retries, 0) + 1)
```
"""


def test_git_alone_gives_every_level_with_its_source_and_nothing_twice(tmp_path):
    written = History(tmp_path, (MESSAGE, RETRIES | {"docs/guide.md": DOCS})).write()
    forge = Forge(tmp_path / "forge")
    forge.hints_dir("net", "M1").mkdir(parents=True)
    for name, text in written.hint_files.items():
        (forge.hints_dir("net", "M1") / name).write_text(text)
    milestone = Milestone(id="M1", description="", verify_commit="", hint_sources=written.hint_sources)
    hints = read_hints(forge, "net", milestone)
    assert [(hint.level, hint.source) for hint in hints] == [
        *[(0, "commit-titles"), (1, "docs"), (2, "commits"), (2, "modules"), (3, "diff"), (4, "diff")]
    ]
    everything = "\n".join([written.description, *(hint.content for hint in hints)])
    for once in ("olerate flaky networks", "operators prefer patience", "A counter object", "retries to `Client`"):
        assert everything.count(once) == 1, once
    assert "Made Up" not in everything and "481" not in everything


def test_a_level_that_adds_nothing_is_skipped(tmp_path):
    written = History(tmp_path, ("Add retries", RETRIES)).write()
    assert list(written.hint_files) == ["L2-modules.md", "L3-diff.md", "L4-diff.md"]
    assert (written.hint_sources.issue_titles, written.hint_sources.issue_body) == ([], "")


def with_github(tmp_path, files, content):
    commit = History(tmp_path, ("1.1", files)).draft.end
    pulls = [pull(12, "Give uploads another chance", "Fixes #7. The loop lives inside sending.\n\n- [x] Ran linters")]
    with GitHubServer({f"commits/{commit}/pulls": pulls} | content) as server:
        return History(tmp_path, ("1.1", files), github={"api_url": server.url}).write()


def test_github_gives_the_first_levels_with_patches_and_tokens_cut(tmp_path):
    token = "ghp_" + "a1B2" * 9
    content = {
        "issues/7": {
            "number": 7,
            "title": "Proxy hiccups kill uploads",
            "body": f"{ISSUE}\nMy secret login is {token}",
        },
        "pulls/12/comments": [{"body": "Prefer exponential pauses.\n```suggestion\n    sleep(2**n)\n```"}],
    }
    files = with_github(tmp_path, RETRIES, content).hint_files
    assert files["L0-issue-titles.md"] == "- Proxy hiccups kill uploads.\n"
    assert "Uploads die" in files["L1-issues.md"] and 'Client("a").send("x")' in files["L1-issues.md"]
    assert "The loop lives inside sending." in files["L2-pull-requests.md"]
    assert files["L2-reviews.md"] == "Prefer exponential pauses.\n"
    early = "".join(text for name, text in files.items() if name < "L3")
    assert not [cut for cut in ("patched", "_RetryBudget", "Describe the", "#7", "linters", token) if cut in early]


def test_a_commit_without_notes_borrows_its_line_from_a_github_release(tmp_path):
    release = {"body": "* Add retries to `Client` by @someone in https://github.com/acme/net/pull/12"}
    written = with_github(tmp_path, RETRIES | {"CHANGES.md": "# 1.0\n"}, {"releases": [release]})
    assert written.description.startswith("Your task is to add retries to `Client`.\n")
    assert written.source == "GitHub"


def test_github_switched_off_is_never_asked(tmp_path):
    with GitHubServer({}) as server:
        History(tmp_path, ("Add retries", RETRIES), github={"api_url": server.url, "enabled": False}).write()
    assert server.requests == []
