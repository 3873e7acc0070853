"""What the hidden tests say of one tree."""

from typing import Literal

from msgspec import Struct

Outcome = Literal["passed", "failed", "error", "skipped", "timeout", "missing"]
"""`error`: the test could not be loaded or set up. `skipped` covers expected failures. Only `passed` is a pass."""


class Verdict(Struct, kw_only=True):
    passed: bool
    """Every target and guard passed, and nothing was tampered with."""
    targets: dict[str, Outcome]
    guards: dict[str, Outcome] = {}
    messages: dict[str, str] = {}
    """A short reason for each test that did not pass. Never test source."""
    tampering: list[str] = []

    @property
    def targets_passed(self) -> int:
        return sum(outcome == "passed" for outcome in self.targets.values())

    @property
    def failing(self) -> list[str]:
        """Targets, then guards, that did not pass."""
        return [test for test, outcome in (self.targets | self.guards).items() if outcome != "passed"]
