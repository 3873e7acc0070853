"""The same check through the other ecosystems."""

from support.tasks import History, section

from harnessforge.disclosure import diff_hints, introduced_names

GO = "package net\n\nfunc Send(body string) int {\n\treturn len(body)\n}\n"
GO_AFTER = """package net

type retryBudget struct{ left int }

func backOff() {}

func Send(body string) (int, error) {
\treturn len(body), nil
}
"""
RUST = "pub struct Client;\n\nimpl Client {\n}\n"
RUST_AFTER = """pub struct Client;

impl Client {
    pub fn with_retries(count: u8) -> Self {
        Client
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_retries() {
        let secret_probe = Client::with_retries(2);
    }
}
"""


def test_in_go_whatever_any_test_of_the_package_names_is_stated_exactly(tmp_path):
    files = {
        "net.go": GO_AFTER,
        "net_test.go": 'package net\n\nfunc TestSendRetries(t *testing.T) {\n\tn, err := Send("a")\n}\n',
        "budget_test.go": "package net\n\nfunc TestBudget(t *testing.T) {\n\t_ = retryBudget{}\n}\n",
    }
    before = {"go.mod": "module net\n", "net.go": GO}
    written = History(tmp_path, ("Add retries", files), before=before, language="go").write()
    stated = section(written.description, "Interface")
    assert "`retryBudget`: new, `type retryBudget struct`." in stated
    assert "`Send` becomes `func Send(body string) (int, error)`." in stated
    assert written.ungraded == {} and "backOff" not in written.description


def test_in_rust_tests_inside_a_source_file_are_read_as_tests_and_never_shown(tmp_path):
    before = {"Cargo.toml": '[package]\nname = "net"\n', "src/lib.rs": RUST}
    history = History(tmp_path, ("Add retries", {"src/lib.rs": RUST_AFTER}), before=before, language="rust")
    written, trees = history.write(), (history.store, history.ecosystem, history.draft.start, history.draft.end)
    assert "Client::with_retries`: new, `pub fn with_retries(count: u8) -> Self`." in written.description
    assert "secret_probe" not in "".join(hint.content for hint in diff_hints(*trees))
    assert introduced_names(*trees) == {"with_retries", "count"}


def test_in_typescript_a_new_export_and_its_message_are_stated(tmp_path):
    files = {
        "src/url.ts": "export function joinURL(base: string): string { throw Error(`No such base: ${base}`); }\n",
        "test/url.test.ts": """
            import { joinURL } from "../src/url";

            it("refuses an unknown base", () => {
              expect(() => joinURL("a")).toThrow("No such base: a");
            });
            """,
    }
    history = History(tmp_path, ("feat: add joinURL", files), before={"package.json": "{}"}, language="node")
    history.draft.proof.targets = ["test/url.test.ts::refuses an unknown base"]
    written = history.write()
    assert "joinURL(base: string): string" in written.description and "`No such base: {base}`" in written.description
    assert "Refuses an unknown base." in written.description
    assert history.check(written.description) == []


def test_new_records_of_a_table_that_a_test_loops_over_are_examples(tmp_path):
    old = "package net\n\nfunc TestSend(t *testing.T) {\n"
    old += '\ttests := []struct {\n\t\tin string\n\t}{\n\t\t{"a"},\n\t}\n}\n'
    files = {"net.go": GO_AFTER, "net_test.go": old.replace('{"a"},', '{"a"},\n\t\t{"../b"},')}
    before = {"go.mod": "module net\n", "net.go": GO, "net_test.go": old}
    written = History(tmp_path, ("Add retries", files), before=before, language="go").write()
    assert '{"../b"}' in written.description


def test_in_go_a_condition_that_fails_the_test_states_a_value(tmp_path):
    test = 'package net\n\nfunc TestSend(t *testing.T) {\n\tn, err := Send("abc")\n'
    test += '\tif err != nil {\n\t\tt.Fatal(err)\n\t}\n\tif n != 3 {\n\t\tt.Errorf("got %d", n)\n\t}\n}\n'
    files, before = {"net.go": GO_AFTER, "net_test.go": test}, {"go.mod": "module net\n", "net.go": GO}
    written = History(tmp_path, ("Add retries", files), before=before, language="go").write()
    assert 'n, err := Send("abc")\nexpect err == nil\nexpect n == 3\n' in written.description
    assert written.description.count('Send("abc")') == 1


def test_in_rust_inline_tests_of_a_private_type_are_not_graded_beside_public_ones(tmp_path):
    source = RUST_AFTER.replace("Client::with_retries(2)", "RetryBudget { left: 1 }")
    source = source.replace("impl Client", "struct RetryBudget {\n    left: u8,\n}\n\nimpl Client")
    outer = "#[test]\nfn test_with_retries() {\n    net::Client::with_retries(2).left();\n}\n"
    before = {"Cargo.toml": '[package]\nname = "net"\n', "src/lib.rs": RUST}
    change = ("Add retries", {"src/lib.rs": source, "tests/outer.rs": outer})
    history = History(tmp_path, change, before=before, language="rust")
    history.draft.proof.targets = ["src/lib.rs::tests::test_retries", "tests/outer.rs::test_with_retries"]
    history.draft.proof.guards = ["src/other.rs::tests::older", "tests/other.rs::older"]
    written = history.write()
    assert set(written.ungraded) == {"src/lib.rs::tests::test_retries", "src/other.rs::tests::older"}
    assert "with_retries" in written.description and "RetryBudget" not in written.description


def test_in_rust_a_number_that_is_wanted_roughly_is_stated(tmp_path):
    source = RUST_AFTER.replace("let secret_probe = Client::with_retries(2)", 'assert!((0.6 - near("a")).abs() < 0.01)')
    before = {"Cargo.toml": '[package]\nname = "net"\n', "src/lib.rs": RUST}
    written = History(tmp_path, ("Add retries", {"src/lib.rs": source}), before=before, language="rust").write()
    assert 'expect (0.6 - near("a")).abs() < 0.01' in written.description


def in_typescript(tmp_path, files, before, targets, guards=()):
    history = History(tmp_path, ("feat: join more", files), before={"package.json": "{}"} | before, language="node")
    history.draft.proof.targets = [f"test/url.test.ts::{name}" for name in targets]
    history.draft.proof.guards = [f"test/url.test.ts::{name}" for name in guards]
    return history.write()


def test_in_typescript_a_table_and_its_hooks_are_stated_and_a_renamed_parameter_is_not(tmp_path):
    source = "export function join(a: string, b: string) { return a; }\n"
    tests = """
        beforeEach(() => {
          setBase("/root");
        });
        it.each([
          ["a", "b", "a/b"],
          ["a/", "/b", "a/b"],
          ["", "", "/"],
        ])("joins %s", (a, b, out) => {
          expect(join(a, b)).toBe(out);
        });
        """
    files = {"src/url.ts": source.replace("a: ", "base: ").replace("a; ", "base + b; "), "test/url.test.ts": tests}
    description = in_typescript(tmp_path, files, {"src/url.ts": source}, ["joins %s :: joins a/"]).description
    assert '["a/", "/b", "a/b"]' in description and "expect join(a, b) == out" in description
    assert 'setBase("/root")' in description and "base" not in section(description, "Interface")


def test_in_go_a_code_sample_in_a_comment_stays_code_and_a_stem_is_no_name(tmp_path):
    source = f"{GO}\n// RetryOnce tries again:\n//\n"
    source += "//\tRetryOnce(\n//\t\t1, // 2600::/28\n//\t)\nfunc RetryOnce(n int) {}\n"
    test = "package net\n\nfunc TestRetry(t *testing.T) {\n\tRetryOnce(1)\n}\n"
    change = ("Add net.Retry", {"net.go": source + "\nfunc RetryOften() {}\n", "net_test.go": test})
    description = (
        History(tmp_path, change, before={"go.mod": "module net\n", "net.go": GO}, language="go").write().description
    )
    assert "```\nRetryOnce(\n    1, // 2600::/28\n)\n```" in description
    assert "the `net.Retry…` family" in description
