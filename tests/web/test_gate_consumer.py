import subprocess
import sys

import pytest

from tests.kafka.fixtures import broker, site  # noqa: F401
from tests.service.hosting import commuter, hourly
from tests.serving import eventually
from tests.web.test_gate import example


@pytest.mark.kafka
def test_the_documented_consumer_runs_on_a_real_topic(site):  # noqa: F811
    [worker] = site.start(1)
    site.produce(commuter("steady") + commuter("stale", end=1_700_000_000) + hourly("erased", "AB"))
    eventually(lambda: len(site.published()) == 3)
    worker.request("DELETE", "/v1/users/erased")
    eventually(lambda: len(site.published()) == 2)

    program = example("consumer.py").replace('"predictability"', repr(site.estimates))
    with subprocess.Popen(
        [sys.executable, "-c", program, site.settings["broker"]], stdout=subprocess.PIPE
    ) as consumer:
        try:
            owed = {b"steady act\n", b"stale hold\n", b"later hold\n"}
            site.produce(hourly("later", "A"))
            while owed:
                line = consumer.stdout.readline()
                assert line not in (b"", b"stale act\n")
                owed.discard(line)
        finally:
            consumer.kill()
