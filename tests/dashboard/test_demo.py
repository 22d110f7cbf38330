import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import urlopen

from tests.serving import eventually


@contextmanager
def demo(folder, *arguments):
    """The demo, with `folder` as its working and temporary folder, under another service's settings."""
    env = os.environ | {"TMPDIR": str(folder), "STREAMPROC_BROKER": "127.0.0.1:1", "STREAMPROC_SLOT": "1d"}
    command = [sys.executable, "-m", "streamproc", "demo", "--port", "0", *arguments]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_demo_serves_a_mixed_changing_population_and_cleans_up_at_ctrl_c(tmp_path):
    with demo(tmp_path, "--users", "400") as process:
        url = next(line.split()[1] for line in process.stdout if line.startswith("Dashboard: "))
        lines = (line for line in process.stdout if re.match(r"\d{4}-", line))
        first, second = next(lines), next(lines)
        assert first.split("|")[1] != second.split("|")[1]

        def population():
            with urlopen(f"{url}/v1/population") as reply:
                found = json.load(reply)
            return found["changed"] and found

        found = eventually(population, 60, "a change of routine")
        spread = found["distributions"]["pi_max"]
        assert (found["users"], spread["p90"] - spread["p10"] > 0.1) == (400, True)
        assert len(found["rejects"]) > 2
        assert list(tmp_path.iterdir())
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert not list(tmp_path.iterdir())


def test_the_demo_stops_when_told_to(tmp_path):
    with demo(tmp_path, "--users", "5", "--stop-after", "500ms") as process:
        assert "Dashboard: http://127.0.0.1:" in process.communicate()[0]
        assert process.returncode == 0
    assert not list(tmp_path.iterdir())
