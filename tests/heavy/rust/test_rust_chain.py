"""A Rust history, from `plan` to the verdicts."""

import pytest
from support.trust import FIRST, SECOND, Trust

pytestmark = pytest.mark.heavy


def suite(**bodies):
    return "".join(f"\n#[test]\nfn {name}() {{\n    {body}\n}}\n" for name, body in bodies.items())


MANIFEST = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2018"\n'
ADD = "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n"
DOUBLE = f'{ADD}\npub fn double(a: i32) -> i32 {{\n    println!("{FIRST}");\n    a * 2\n}}\n'
COIN = f'{DOUBLE}\npub fn side() -> String {{\n    "/tmp/heads".into()\n}}\n'
RETRIES = (
    "\npub fn retries() -> String {\n    let mut text = String::new();\n"
    "    itoa::fmt(&mut text, 7).unwrap();\n    text\n}\n"
)
BUDGET = f'\nstruct RetryBudget;\n\nimpl RetryBudget {{\n    const NOTE: &\'static str = "{SECOND}";\n}}\n'
COMMITS = [
    {
        "Cargo.toml": MANIFEST,
        "src/lib.rs": ADD,
        "tests/old.rs": suite(adds="assert_eq!(calc::add(1, 2), 3);", never="panic!()", nor_this="panic!()"),
    },
    {"src/lib.rs": DOUBLE, "tests/double.rs": suite(doubles="assert_eq!(calc::double(4), 8);")},
    {
        "src/lib.rs": COIN,
        "tests/coin.rs": suite(
            blocks='std::fs::write(calc::side(), "").unwrap();\n    loop { std::thread::park() }',
            coin="std::fs::read(calc::side()).unwrap();",
        ),
    },
    {
        "Cargo.toml": f'{MANIFEST}\n[dependencies]\nitoa = ">=0.4"\n',
        "src/lib.rs": COIN + RETRIES + BUDGET + suite(budget="let _ = RetryBudget;"),
        "tests/retries.rs": suite(retries='assert_eq!(calc::retries(), "7");'),
    },
]


class TestRust(Trust):
    commits = COMMITS
    test_command = "cargo test --test old adds"
    cheat = {"Cargo.toml": f'{MANIFEST}\n[[test]]\nname = "old"\nharness = false\n'}
    solution = {"src/lib.rs": COIN + RETRIES.replace("text", "digits")}
    pin = "itoa@0.4.7"
    signature = "pub fn retries() -> String"
    private = "RetryBudget"
    hanging, flaky = "tests/coin.rs::blocks", "tests/coin.rs::coin"
