"""Real viewers, each from a Python environment of its own, and reachable only from this machine."""

import gzip
import json
import os
import re
import signal
import subprocess
import time
import urllib.parse
import urllib.request

from . import ENVIRONMENT, ROOT

# TensorFlow's libraries would otherwise look for a cloud's metadata server.
OFFLINE = {**ENVIRONMENT, "NO_GCE_CHECK": "true", "TPU_SKIP_MDS_QUERY": "1", "JAX_PLATFORMS": "cpu"}
PATIENCE = 120


def program(environment, name):
    directory = subprocess.check_output([ROOT / "scripts/python-env", environment], text=True)
    return f"{directory.strip()}/{name}"


def eventually(attempt):
    """The first result that is true. Viewers load in the background."""
    deadline = time.monotonic() + PATIENCE
    while not (result := attempt()):
        if time.monotonic() > deadline:
            raise TimeoutError("the viewer never showed it")
        time.sleep(0.2)
    return result


class TensorBoard:
    def __init__(self, case, logdir, *options, environment="tensorboard"):
        command = [program(environment, "tensorboard"), "--logdir", case / logdir, *options]
        log = case / "tensorboard.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*command, "--host", "127.0.0.1", "--port", "0"],
                stdout=output,
                stderr=output,
                env={**OFFLINE, "TMPDIR": str(case.directory)},
                start_new_session=True,
            )
        case.addCleanup(self.stop)
        self.address = eventually(lambda: re.search(r"http://127.0.0.1:\d+", log.read_text()))[0]

    def stop(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def get(self, route, **query):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.address}/data/{route}?{urllib.parse.urlencode(query)}") as reply:
            data = reply.read()
        return json.loads(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)


def temporal_breakdown(directory):
    """What HTA makes of a directory: a row for each rank."""
    script = (
        "import sys; from hta.trace_analysis import TraceAnalysis;"
        "table = TraceAnalysis(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False);"
        "print(table.sort_values('rank').to_json(orient='records'))"
    )
    command = [program("hta", "python"), "-c", script, directory]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
