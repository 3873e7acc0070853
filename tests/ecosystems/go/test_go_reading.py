"""What is known of Go without a toolchain."""

import json

import pytest
from support.repos import tree

from harnessforge.ecosystems import detect_ecosystem, ecosystem_for
from harnessforge.errors import InputError
from harnessforge.records.store import Store
from harnessforge.settings.environment import EnvironmentSpec

GO = ecosystem_for("go")
TEST = 'package a\nimport "testing"\nfunc TestA(t *testing.T) {}\n'


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store.git", create=True)


@pytest.mark.parametrize(
    ("path", "role"),
    [
        *((path, "source") for path in ("mux.go", "cmd/a/main.go", "web/page.html", "testutil/server.go")),
        *((path, "test") for path in ("a_test.go", "a/testdata/go.mod", "internal/testutil/a.go")),
        *((path, "config") for path in ("go.mod", "a/go.sum", "vendor/a/b.go")),
        *((path, "other") for path in ("_examples/a/go.mod", "examples/a_test.go", "LICENSE")),
        ("CHANGELOG.md", "docs"),
    ],
)
def test_roles(path, role):
    assert GO.role(path) == role


def test_test_data_and_helpers_affect_their_package(store):
    files = {"go.mod": "module a", "a_test.go": TEST, "b/b_test.go": TEST, "b/help_test.go": "package b"}
    root = tree(store, files | {"testdata/x.json": "", "a.go": ""})
    assert detect_ecosystem(store, root).language == "go"
    assert GO.tests_affected(store, root, ["testdata/x.json", "a.go"]) == ["a_test.go"]
    assert GO.tests_affected(store, root, ["b/help_test.go"]) == ["b/b_test.go", "b/help_test.go"]


def test_symbols_are_named_after_their_type():
    text = """package a
        type Cache[T any] struct { Size, used int }
        type Getter interface { Get(key string) any }
        const ( Small = 1; large = 2 )
        // Get looks up a key.
        func (c *Cache[T]) Get(key, other string, // why
            more ...int) (T, bool) { panic(1) }
    """
    found = {symbol.name: symbol for symbol in GO.symbols("a.go", text)}
    assert [name for name in found if found[name].public] == [
        *("Cache", "Cache.Size", "Getter", "Getter.Get", "Small", "Cache.Get")
    ]
    get = found["Cache.Get"]
    assert get.signature == "func (c *Cache[T]) Get(key, other string, more ...int) (T, bool)"
    assert (get.parameters, get.doc, get.first_line) == (("key", "other", "more"), "Get looks up a key.", 5)


def test_a_test_uses_the_names_of_its_package_but_not_its_own():
    text = 'package b\nfunc TestA() { local := helper(Options{Size: 1}); local.Close("a\\n") }'
    found = {(use.text, use.kind) for use in GO.uses("b/a_test.go", text)}
    assert {("b.helper", "import"), ("Size", "attribute"), ("Close", "attribute"), ("a\n", "string")} <= found
    assert ("b.local", "import") not in found


@pytest.mark.parametrize(
    ("body", "flagged"),
    [("\n\tm.Run()\n\tos.Exit(0)\n", True), ("", True), ("\n\tos.Exit(m.Run())\n", False), ("\n\tverify(m)\n", False)],
)
def test_only_a_test_main_that_hides_failures_is_flagged(store, body, flagged):
    start = tree(store, {"a_test.go": TEST})
    changed = tree(store, {"a_test.go": f"{TEST}func TestMain(m *testing.M) {{{body}}}\n"})
    assert bool(GO.tampering(store, start, changed, start)) == flagged
    assert GO.tampering(store, start, changed, changed) == []


def test_a_test_command_keeps_its_build_options():
    given = EnvironmentSpec(test_cmd="go test -v -count 1 -tags 'a b' -race ./...")
    assert GO.test_command(given, ["a_test.go", "b/b_test.go"]) == "go test -tags 'a b' -race . ./b"


@pytest.mark.parametrize(
    "line", ["require b.org/b v1.1.0", "require b.org/b v1.0.0\nreplace b.org/b => c.org/c v1.0.0"]
)
def test_a_start_gets_the_ends_modules_and_what_it_vendors(store, line):
    start = {"go.mod": "module a\nrequire b.org/b v1.0.0\n", "a.go": "old", "vendor/b.org/b/old.go": ""}
    needed = {"go.mod": f"module a\n{line}\n", "vendor/b.org/b/new.go": ""}
    fitted = GO.fit_start(store, tree(store, start), tree(store, needed | {"a.go": "new"}))
    assert fitted == tree(store, needed | {"a.go": "old"})


def test_the_dockerfile_keeps_text_as_text_and_leaves_no_manifest():
    manifests = {"go.mod": 'module a\nRUN $(x) "中"\n', "go.sum": "x\n" * 100_000}
    lines = GO.runtime(EnvironmentSpec(toolchain="1.24.1", manifests=manifests)).dockerfile().splitlines()
    assert lines[0] == "FROM golang:1.24.1"
    assert max(map(len, lines)) < 65_535
    commands = [json.loads(line[4:]) for line in lines if line.startswith("RUN ")]
    assert manifests["go.mod"] in [word for command in commands for word in command]
    assert commands[-1][2].startswith("rm -rf /workspace ")
    with pytest.raises(InputError, match="inside the project"):
        GO.runtime(EnvironmentSpec(manifests={"../a": ""})).dockerfile()


def test_the_mentor_reads_the_output_of_go_test():
    output = "--- FAIL: TestA (0.01s)\n    a_test.go:9: got 1\nFAIL\nFAIL\ta\t0.02s\nok  \ta/b\t(cached)\n"
    assert (GO.test_counts(output).passed, GO.test_counts(output).failed) == (1, 1)
    assert GO.failure_lines(output) == ["--- FAIL: TestA", "got 1"]
    assert GO.test_counts("./a_test.go:3:2: undefined: B\nFAIL\ta [build failed]\n").failed == 1
    assert GO.runs_tests("cd b && go test ./...")
    assert not GO.runs_tests("go vet ./...")
