from harnessforge.records.verdict import Verdict
from harnessforge.rollout.prompts import feedback


def failing(messages):
    return Verdict(passed=False, targets=dict.fromkeys(messages, "failed"), guards={}, messages=messages)


def test_feedback_names_many_tests_of_one_failure_and_few_of_each_of_many():
    assert feedback(failing({f"t[{n}]": "same" for n in range(32)})).endswith("t[29] and 2 more - same")
    lines = feedback(failing({f"t[{n}]": f"error {n // 5}" for n in range(60)})).splitlines()
    assert lines[1] == "FAILED t[0], t[1], t[2] and 2 more - error 0"
    assert lines[-1] == "10 more tests fail."
