import random
import time

import pytest
from support.chains import shop_forge
from support.endpoint import Endpoint
from support.kills import outcome, script, started

from harnessforge.records.trajectory import trajectories

pytestmark = pytest.mark.heavy
STEPS = 25


def steps_written(forge):
    return sum(found.steps_path.read_bytes().count(b"\n") for found in trajectories(forge))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    forge = shop_forge(tmp_path_factory.mktemp("unbroken"))
    with Endpoint(script) as endpoint:
        assert started(forge, endpoint).wait() == 0
    assert steps_written(forge) > STEPS
    return outcome(forge)


@pytest.mark.parametrize("seed", range(50))
def test_a_run_killed_at_a_random_moment_ends_like_an_unbroken_one(tmp_path, unbroken, seed):
    forge, chance = shop_forge(tmp_path), random.Random(seed)
    steps, delay = chance.randrange(STEPS), chance.uniform(0, 0.03)
    with Endpoint(script) as endpoint:
        process = started(forge, endpoint)
        while not trajectories(forge) or steps_written(forge) < steps:
            assert process.poll() is None
            time.sleep(0.002)
        time.sleep(delay)
        process.kill()
        assert process.wait() == -9
    with Endpoint(script) as endpoint:
        assert started(forge, endpoint).wait() == 0
    assert outcome(forge) == unbroken
