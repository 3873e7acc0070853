"""These tests run under bubblewrap, or under the launcher that HARNESSFORGE_TEST_SANDBOX names."""

from contextlib import ExitStack

import pytest
from support.repos import tree
from support.sandboxes import ARTIFACTS, FILES, BareRuntime, launched

from harnessforge.records.store import Store
from harnessforge.sandbox.protocol import Snapshot


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("store") / "conformance.git", create=True)


@pytest.fixture(scope="session")
def base(store):
    return tree(store, FILES)


@pytest.fixture(scope="session")
def sandboxes():
    return launched()


@pytest.fixture
def start(sandboxes, store, base):
    """Opens a sandbox for the length of the test: a Dev's on `base` unless told otherwise."""
    with ExitStack() as stack:

        def opening(snapshot=None, *, dev=True, runtime=None, git_base=base, **settings):
            source = launched(**settings) if settings else sandboxes
            sandbox = source.open(
                store,
                runtime or BareRuntime(),
                snapshot or Snapshot(git_base),
                artifacts=ARTIFACTS,
                git_base=git_base if dev else None,
            )
            return stack.enter_context(sandbox)

        yield opening


@pytest.fixture
def box(start):
    return start()
