#!/bin/bash
# The reward is 1 if every graded test passes, and else 0.
reward() {
    local results reward=0
    mkdir -p /logs/verifier
    echo 0 >/logs/verifier/reward.txt
    if results="$(bash "$(dirname "$0")/grade.sh")" && [[ $results == '[PASSED] '* && $results != *$'\n[FAILED] '* ]]; then
        reward=1
    fi
    echo "$results"
    echo "$reward" >/logs/verifier/reward.txt
}

reward; exit
