"""200 episodes at once on the small tree, with 2 s of latency, beside what the latency alone allows.

The clock runs from the first request until every episode has asked for the turn after its 25th, so it includes 200
starts in new workspaces. The endpoint shares the cores. Memory is the proportional set size of the run and all its
sandboxes, at the end, when every history is at its longest.
"""

import subprocess
import sys
import threading
import time

from measure import Row, megabytes, memory, under
from support.endpoint import Endpoint
from trees import chain_on

TURNS, LATENCY = 25, 2


def rows(options, folder):
    episodes = options.crowd
    bench, arrived, over = chain_on(options.small, folder), threading.Semaphore(0), threading.Event()

    def script(request):
        if request.turn > TURNS:
            arrived.release()
            over.wait()
        time.sleep(LATENCY)
        return bench.reply(request)

    with Endpoint(script) as endpoint, (folder / "log").open("w+") as log:
        command = bench.run(endpoint, TURNS + 1, "--rollouts", episodes, "--jobs", episodes)
        with subprocess.Popen(command, stdout=log, stderr=log) as run:
            try:
                if not all(arrived.acquire(timeout=300) for _ in range(episodes)):
                    sys.exit(f"The run stalled:\n{(folder / 'log').read_text()[-2000:]}")
                held = megabytes(run.pid)
            finally:
                run.kill()
                over.set()
    rate, ideal = episodes * TURNS / (endpoint.requests[-1].time - endpoint.requests[0].time), episodes / LATENCY
    work, beside = (
        f"{episodes} episodes at once, on {bench.files:,} files",
        f"{LATENCY} s of latency alone: {ideal:.0f}",
    )
    yield Row(work, f"{rate:.1f} turns a second", beside, f"{rate / ideal:.0%}", "85%", rate >= 0.85 * ideal)
    began = max(request.time for request in endpoint.requests if request.turn == 2)
    ended = min(request.time for request in endpoint.requests if request.turn > TURNS)
    steady = sum(began < request.time <= ended for request in endpoint.requests) / (ended - began)
    yield Row("The same, once all have started", f"{steady:.1f} turns a second", beside, f"{steady / ideal:.0%}")
    yield under("Their memory, with all sandboxes", held, 2000, memory)
