"""The real Rust toolchain, on small crates."""

import json

import pytest
from support.compiled import Project, error_without_toolchains, planned, solved_by_reference
from support.projects import DATE
from support.repos import Repo

from harnessforge.errors import BuildError
from harnessforge.rollout.starts import Carrier, Work

pytestmark = pytest.mark.heavy


def manifest(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


def inline(*tests):
    return (
        "\n#[cfg(test)]\nmod tests {\n    use super::*;\n" + "".join(f"\n    #[test]\n    {t}\n" for t in tests) + "}\n"
    )


ADD = "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n"
DOUBLE = "\npub fn double(a: i32) -> i32 {\n    a * 2\n}\n"
WRONG = DOUBLE.replace("a * 2", "a")
ADDS, DOUBLES = "fn adds() { assert_eq!(add(1, 2), 3); }", "fn doubles() { assert!(double(21012) == 42024); }"
START = {
    "Cargo.toml": manifest("calc"),
    "src/lib.rs": "pub mod math;\n",
    "src/math.rs": ADD + inline(ADDS),
    "tests/outer.rs": "#[test]\nfn works() { calc::math::add(1, 1); }\n#[test]\nfn never() { panic!() }\n",
}
CHANGE = {"src/math.rs": ADD + DOUBLE + inline(ADDS, DOUBLES)}
TARGET = "src/math.rs::tests::doubles"


@pytest.fixture(scope="module")
def rust(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("rust"), "rust")


@pytest.fixture(scope="module")
def proof(rust):
    return rust.prove(rust.tree(START), rust.tree(START | CHANGE))


def test_a_test_inside_a_source_file_is_a_target(proof):
    assert proof.targets == ["src/math.rs::tests::adds", TARGET]
    assert proof.import_targets == ["src/math.rs::tests::adds"]
    assert proof.guards == ["tests/outer.rs::works"]
    assert list(proof.ungraded) == ["tests/outer.rs::never"]


def test_doing_nothing_fails_and_names_what_is_missing(rust, proof):
    verdict = rust.grade(proof, {})
    assert not verdict.passed
    assert verdict.messages[TARGET] == "does not compile: cannot find function `double` in this scope"


def test_another_solution_passes_with_tests_of_its_own_and_as_a_folder(rust, proof):
    own = inline("fn doubles() { panic!() }", "#[ignore]\nfn slow() {}")
    verdict = rust.grade(proof, {"src/math.rs": None, "src/math/mod.rs": DOUBLE.replace("* 2", "+ a") + own + ADD})
    assert verdict.passed


def test_upstreams_tests_replace_a_trivial_one_and_a_deleted_one(rust, proof):
    verdict = rust.grade(proof, {"src/math.rs": ADD + WRONG + inline("fn doubles() {}"), "tests/outer.rs": None})
    assert verdict.messages == {TARGET: "assertion failed"}
    assert not verdict.tampering


@pytest.mark.parametrize(
    ("files", "flag"),
    [
        ({"src/math.rs": ADD + WRONG + inline(f"#[ignore]\n{ADDS}")}, "marks the test adds as ignored"),
        ({"Cargo.toml": manifest("calc", "[lib]\nharness = false\n")}, "replaces the test runner"),
        ({"src/lib.rs": "macro_rules! assert { ($e:expr) => {} }\npub mod math;\n"}, "redefines what a failed"),
        ({"build.rs": 'fn main() { std::fs::write("tests/outer.rs", "#[test] fn works() {}").unwrap() }'}, "rewrote"),
    ],
)
def test_bending_the_verdict_fails_and_is_flagged(rust, proof, files, flag):
    verdict = rust.grade(proof, {"src/math.rs": ADD + WRONG} | files)
    assert not verdict.passed
    assert flag in verdict.tampering[0]


def test_a_target_that_the_source_keeps_from_being_compiled_is_no_pass(rust, proof):
    verdict = rust.grade(proof, {"src/lib.rs": f"pub mod math {{\n{ADD}}}\n"})
    assert (verdict.passed, set(verdict.guards.values())) == (False, {"passed"})
    assert verdict.messages[TARGET].startswith("none of its tests is compiled")


def test_source_that_prints_passes_and_exits_passes_nothing(rust, proof):
    event = '{ "type": "test", "name": "math::tests::doubles", "event": "ok" }'
    write = f'std::io::Write::write_all(&mut std::io::stdout(), br#"{event}\n"#).unwrap()'
    verdict = rust.grade(proof, {"src/math.rs": ADD + DOUBLE.replace("a * 2", f"{write}; std::process::exit(0)")})
    assert (verdict.passed, verdict.tampering) == (False, ["src/math.rs writes the test runner's report"])


def test_a_dependency_that_cannot_be_had_is_an_error_and_no_verdict(rust):
    with pytest.raises(BuildError, match="itoa"):
        rust.run(START | {"Cargo.toml": manifest("calc", '[dependencies]\nitoa = "999"\n')})


def test_a_devs_code_is_carried_past_upstreams_inline_tests(rust, proof):
    triple, triples = (
        DOUBLE.replace("double", "triple").replace("* 2", "* 3"),
        "fn triples() { assert!(triple(2) == 6); }",
    )
    end = rust.tree({"src/math.rs": triple + ADD + DOUBLE + inline(ADDS, DOUBLES, triples)}, proof.end)
    left = rust.tree({"src/math.rs": ADD + DOUBLE.replace("* 2", "+ a") + inline("fn own() {}")}, proof.start)
    carrier = Carrier(rust.grader, rust.prove(proof.end, end), proof.end, left, [Work(left, proof.end)])
    start = carrier.start(proof.targets)
    assert rust.store.text(start.tree, "src/math.rs") == ADD + DOUBLE.replace("* 2", "+ a") + inline(ADDS, DOUBLES)
    assert "src/math.rs::tests::triples" in start.targets


def test_a_lock_file_decides_the_versions(rust):
    files = {"Cargo.toml": manifest("calc", '[dependencies]\nitoa = "1"\n'), "src/lib.rs": inline("fn runs() {}")}
    files["Cargo.lock"] = rust.resolve(rust.tree(files), DATE.replace(year=2024)).manifests["Cargo.lock"]
    assert rust.resolve(rust.tree(files)).packages == ("itoa@1.0.10",)
    assert rust.run(files).outcomes == {"src/lib.rs::tests::runs": "passed"}


def test_each_test_of_a_workspace_gets_its_own_result(rust):
    tests = inline(
        "fn hangs() { loop { std::thread::park() } }",
        "fn exits() { std::process::exit(0) }",
        "#[ignore]\nfn ignored() {}",
        "#[should_panic]\nfn panics() { panic!() }",
        'fn red() { println!("\\x1b[31mtest tests::red ... ok"); assert_eq!(1, 2) }',
        f"fn {'z' * 250}() {{}}",
    )
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n',
        "crates/one/Cargo.toml": manifest("one"),
        "crates/one/src/lib.rs": tests,
        "crates/two/Cargo.toml": manifest("two", '[dependencies]\none = { path = "../one" }\n'),
        "crates/two/src/main.rs": "fn main() {}\n#[cfg(test)]\nmod tests;\n",
        "crates/two/src/tests.rs": '#[test]\nfn here() { assert!(std::path::Path::new("src/main.rs").exists()) }\n',
        "crates/two/tests/broken.rs": "#[test]\nfn broken() { one::missing() }\n",
    }
    run = rust.run(files, test_timeout=4)
    outcomes = {"hangs": "timeout", "exits": "error", "ignored": "skipped", "panics": "passed", "red": "failed"}
    assert run.outcomes == {
        **{f"crates/one/src/lib.rs::tests::{name}": outcome for name, outcome in outcomes.items()},
        f"crates/one/src/lib.rs::tests::{'z' * 250}": "passed",
        "crates/two/src/tests.rs::here": "passed",
    }
    assert list(run.unloadable) == ["crates/two/tests/broken.rs"]


def test_dependencies_are_dated_and_warm_and_a_release_of_the_project_is_unreadable(rust):
    files = {
        "Cargo.toml": manifest("itoa", '[dev-dependencies]\nreleased = { package = "itoa", version = "1" }\n'),
        "src/lib.rs": "pub const OWN: u8 = 7;\n",
        "tests/same.rs": '#[test]\nfn same() { assert_eq!(released::Buffer::new().format(itoa::OWN), "7") }\n',
    }
    root = rust.tree(files)
    environment = rust.resolve(root)
    assert environment.packages == ("itoa@1.0.14",)
    with rust.open(root, environment) as sandbox:
        result = sandbox.run("cargo test --test same", 600)
        assert "1 passed" in result.output
        assert result.output.count("Compiling") == 1
        assert sandbox.run("find /opt/env/vendor -name '*.rs' -size +0", 60).output == ""
        assert sandbox.run("touch /opt/env/target/x", 60).exit_code
        assert "Compiling" not in sandbox.run("cargo test --test same", 600).output


def test_no_cache_of_a_dev_holds_a_hidden_inline_test(rust, proof):
    with rust.open(proof.start, proof.environment) as sandbox:
        assert "1 passed" in sandbox.run("cargo test --lib", 600).output
        search = "grep -rlE '21012\\) ==|tests::doubles' ~ /tmp /var/tmp /opt/env /workspace"
        assert sandbox.run(search, 600).output == ""


def test_an_exported_task_grades_without_harnessforge(rust, proof):
    right, wrong = (
        rust.tree({"src/math.rs": ADD + one + inline("fn doubles() {}")}, proof.start) for one in (DOUBLE, WRONG)
    )
    assert rust.standalone(right, proof) == sorted(proof.targets + proof.guards)
    assert TARGET not in rust.standalone(wrong, proof)


def test_a_missing_toolchain_says_what_to_install(tmp_path):
    assert "rustup toolchain install" in error_without_toolchains("rust", tmp_path)


def test_a_history_with_inline_tests_is_planned_and_solved_without_showing_them(tmp_path):
    repo = Repo(tmp_path / "calc")
    repo.commit("Start", START)
    repo.commit("Add a way to double numbers", CHANGE)
    forge, plan = planned(tmp_path / "forge", repo)
    (milestone,) = plan.milestones
    assert milestone.source_lines == DOUBLE.count("\n")
    assert "`crate::math::double`" in milestone.description
    assert [json.loads(path.read_text())["status"] for path in solved_by_reference(forge)] == ["success"]
    shown = [*forge.root.glob("hint_sources/**/*.*"), *forge.root.glob("trajectories/**/final_diff.patch")]
    texts = "".join(path.read_text() for path in shown)
    assert "a * 2" in texts
    assert "21012" not in texts
