"""Runs jobs side by side on threads. The heavy work is in sandboxes and endpoints, so threads are enough."""

import queue
import resource
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")
_OPEN_FILES = 10_240


def allow_open_files() -> None:
    """An episode holds about five descriptors, and the usual soft limit is 1,024 on Linux and 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < _OPEN_FILES else _OPEN_FILES, hard))


def side_by_side(
    work: Callable[[Item], Value], items: Iterable[Item], jobs: int, stop: threading.Event | None = None
) -> list[Value]:
    """`work(item)` for every item, at most `jobs` at once, in the order of `items`.

    After a job raises, no new job starts, and the error is raised once the running ones end. Ctrl-C sets `stop` and
    is raised at once: jobs are daemon threads, and whatever they write must be safe to cut off.
    """
    waiting: queue.SimpleQueue[tuple[int, Item]] = queue.SimpleQueue()
    for entry in enumerate(items):
        waiting.put(entry)
    values: dict[int, Value] = {}
    errors: list[BaseException] = []

    def worker() -> None:
        while not errors:
            try:
                index, item = waiting.get_nowait()
            except queue.Empty:
                return
            try:
                values[index] = work(item)
            except BaseException as error:
                errors.append(error)

    threads = [threading.Thread(target=worker, daemon=True) for _ in range(min(jobs, waiting.qsize()))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except KeyboardInterrupt as interrupt:
        errors.append(interrupt)
        if stop:
            stop.set()
        raise
    if errors:
        raise errors[0]
    return [values[index] for index in sorted(values)]
