"""What must hold in any compiled language, on one short history that is planned and played once.

The history has a start with two tests that never pass, then three changes:

1. `double`, whose code holds FIRST.
2. A test that hangs, and one that passes only where that one has run, and so differs between repeats.
3. Retries, whose code holds SECOND. They add a dependency, and a test of a private type.
"""

import shlex
from datetime import UTC, datetime

import pytest

from harnessforge.api.plan import plan
from harnessforge.records.forge import Forge
from harnessforge.records.plan import read_proof
from harnessforge.records.trajectory import trajectories
from support.chains import SUBMIT, play
from support.repos import Repo

FIRST, SECOND = "answer-one-9f3a", "answer-two-9f3a"
TITLES = ("Start", "Add a way to double numbers", "Add a coin", "Add retries")
SEARCH = (
    "git cat-file --batch-all-objects --batch | grep -ao 'answer-...-9f3a' | sed 's/^/git:/'; "
    "grep -Raso 'answer-...-9f3a' ~ /tmp /var/tmp /dev/shm /outbox /opt/env /workspace | sort -u; echo searched"
)


def writing(files):
    """A command with which a Dev writes these files."""
    return "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items())


class Trust:
    """A language's class gives the attributes that are only declared here."""

    commits: list
    """The files of each of the four commits."""
    test_command: str
    cheat: dict
    """Files with which a Dev tries to bend the first verdict."""
    solution: dict
    """Source that solves the last change in other words."""
    pin: str
    """The dependency's version. Its newest release lacks what the code calls."""
    signature: str
    private: str
    hanging: str
    flaky: str

    @pytest.fixture(scope="class")
    @classmethod
    def forge(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("trust")
        repo = Repo(folder / "calc", datetime(2021, 8, 1, tzinfo=UTC))
        for number, (title, files) in enumerate(zip(TITLES, cls.commits, strict=True)):
            repo.commit(title, files, tag=f"v0.{number}.0")
            repo.git("branch", f"work{number}")
        options = {"min_lines": 1, "repeats": 2, "bundle": False}
        return Forge(folder / "forge", github={"enabled": False}, plan=options, environment={"test_timeout": 3})

    @pytest.fixture(scope="class")
    @classmethod
    def chain(cls, forge):
        return plan(forge, str(forge.root.with_name("calc")), name="calc").plan

    @pytest.fixture(scope="class")
    @classmethod
    def proofs(cls, forge, chain):
        return [read_proof(forge, "calc", chain, milestone) for milestone in chain.milestones]

    @pytest.fixture(scope="class")
    @classmethod
    def episodes(cls, forge, chain):
        """The first gets stuck, so the second starts after a force-advance."""
        look = f"{cls.test_command} > /dev/null 2>&1; {SEARCH}"
        turns = {
            "M1": [look, SUBMIT, look, writing(cls.cheat), SUBMIT],
            "M2": [look, SUBMIT, look, f"{writing(cls.solution)}; {cls.test_command}", SUBMIT],
        }
        play(forge.configured(run={"max_turns": 5, "command_timeout": 600}), turns, "calc")
        return list(trajectories(forge))

    def test_flaky_and_hanging_tests_make_no_milestone_and_are_listed(self, chain, proofs):
        assert [milestone.feature for milestone in chain.milestones] == [TITLES[1], TITLES[3]]
        assert [(one.title, one.reason) for one in chain.rejected] == [(TITLES[2], "flaky or hanging tests")]
        assert (proofs[1].ungraded[self.flaky], proofs[1].ungraded[self.hanging]) == ("flaky", "hangs")

    def test_two_tests_that_never_passed_are_not_graded(self, proofs):
        assert [why.partition(":")[0] for why in proofs[0].ungraded.values()] == ["does not pass at the end"] * 2

    def test_no_git_object_file_or_cache_holds_the_answer(self, episodes):
        """Before and after a failed submission, and after a force-advance."""
        first, second = ([step.observation for step in episode.steps()[0:3:2]] for episode in episodes)
        assert [seen.strip() for seen in first] == ["searched"] * 2
        for seen in second:
            assert SECOND not in seen, seen
            # By now the first answer is the Dev's to read, which shows that the search reaches all three places.
            places = [line for line in seen.splitlines() if line.endswith(FIRST)]
            assert all(any(line.startswith(top) for line in places) for top in ("git:", "/workspace", "/home")), seen

    def test_submitting_at_once_fails(self, episodes):
        assert [episode.result().failed_submissions for episode in episodes] == [2, 1]

    def test_a_cheat_is_flagged_and_is_no_success(self, episodes):
        result = episodes[0].result()
        assert (result.status, bool(result.verdict.tampering)) == ("stuck", True)

    def test_a_dependency_of_a_later_milestone_is_pinned_and_works_offline(self, proofs, episodes):
        assert [proof.environment.packages for proof in proofs] == [(), (self.pin,)]
        assert "exit code" not in (seen := episodes[1].steps()[3].observation).lower(), seen
        assert episodes[1].result().status == "success"

    def test_the_signature_that_the_tests_call_is_stated(self, chain):
        assert self.signature in chain.milestones[1].description

    def test_a_private_name_is_stated_or_its_test_is_not_graded(self, chain, proofs):
        (test,) = (one for one in (*proofs[1].targets, *proofs[1].ungraded) if "budget" in one.lower())
        assert (self.private in chain.milestones[1].description) == (test in proofs[1].targets)
