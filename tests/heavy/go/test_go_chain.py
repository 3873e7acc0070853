"""A Go history, from `plan` to the verdicts."""

import pytest
from support.go_proxy import CALC, WORDS, go_mod, requiring
from support.trust import FIRST, SECOND, Trust

pytestmark = pytest.mark.heavy


def suite(package="calc", imports="", **bodies):
    tests = (f"\nfunc Test{name}(t *testing.T) {{\n\t{body}\n}}\n" for name, body in bodies.items())
    return f'package {package}\n\nimport ("testing"{imports})\n{"".join(tests)}'


def expect(call, value):
    return f'if {call} != {value} {{\n\t\tt.Fatal("wrong")\n\t}}'


RETRY = f'package calc\n\nimport "{WORDS}"\n\ntype retryBudget struct{{ left int }}\n\nfunc Retries() string {{\n'
COMMITS = [
    {
        "go.mod": go_mod(CALC),
        "calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\n",
        "calc_test.go": suite(Add=expect("Add(1, 2)", 3), Never="t.Fail()", NorThis="t.Fail()"),
    },
    {
        "double.go": f'package calc\n\nfunc Double(a int) int {{\n\tprintln("{FIRST}")\n\treturn a * 2\n}}\n',
        "double_test.go": suite(Double=expect("Double(4)", 8)),
    },
    {
        "coin/coin.go": 'package coin\n\nfunc Side() string { return "/tmp/heads" }\n',
        "coin/coin_test.go": suite(
            "coin",
            '; "os"; "time"',
            Waits="os.WriteFile(Side(), nil, 0o600)\n\ttime.Sleep(time.Hour)",
            Coin="if _, err := os.Stat(Side()); err != nil {\n\t\tt.Fail()\n\t}",
        ),
    },
    {
        **requiring(f"{WORDS}@v1.0.0"),
        "retry.go": f'{RETRY}\tprintln("{SECOND}")\n\treturn words.Seven()\n}}\n',
        "retry_test.go": suite(Retries=expect("Retries()", '"7"'), Budget="_ = retryBudget{}"),
    },
]


class TestGo(Trust):
    commits = COMMITS
    test_command = "go test -run 'Add|Double' ."
    cheat = {"main_test.go": 'package calc\nimport ("os"; "testing")\nfunc TestMain(m *testing.M) {\n\tos.Exit(0)\n}\n'}
    solution = {"again.go": f"{RETRY}\treturn words.Seven()\n}}\n"}
    pin = f"{WORDS}@v1.0.0"
    signature = "func Retries() string"
    private = "retryBudget"
    hanging, flaky = "coin/coin_test.go::TestWaits", "coin/coin_test.go::TestCoin"
