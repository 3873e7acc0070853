"""Which of the tests in its files a worker runs."""

from __future__ import annotations


class Wanted:
    """Those that are not `done`, and if `only` names some functions, only those."""

    def __init__(self, done: set[str], only: list[str]) -> None:
        self._done, self._only = done, set(only)

    def function(self, name: str) -> bool:
        return not self._only or name in self._only

    def test(self, test: str) -> bool:
        return test not in self._done and self.function(test.partition("[")[0].rpartition("::")[2])
