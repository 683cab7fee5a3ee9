"""Stock TensorBoard in a process of its own, as a user starts it."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path

_DEADLINE_SECONDS = 180
# A module set to None cannot be imported. TensorBoard starts in a fraction of the time without TensorFlow.
_LAUNCH = """
import sys
sys.modules.update(dict.fromkeys({hidden!r}))
from tensorboard.main import run_main
run_main()
"""


class Board:
    def __init__(self, url, log):
        self.url, self._log = url, log
        self.tab = f"{url}#feature_importance"
        self.page = f"{url}data/plugin_entry.html?name=feature_importance"

    @property
    def log(self):
        return Path(self._log).read_text()

    def fetch(self, path, **request):
        """The status, body and headers of any path."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(urllib.request.Request(self.url + path, **request), timeout=60) as response:
                return response.status, response.read(), response.headers
        except urllib.error.HTTPError as error:
            return error.code, error.read(), error.headers

    def ask(self, route, **query):
        """One request to one of our routes: its status and JSON."""
        encoded = {
            key: value if isinstance(value, str) else json.dumps(value) for key, value in query.items()
        }
        status, body, _ = self.fetch(
            f"data/plugin/feature_importance/{route}?{urllib.parse.urlencode(encoded)}"
        )
        return status, json.loads(body)

    def settled(self, route, until=lambda data: True, **query):
        """Polls as the tab does, until the reply is an error, or ready and as wanted."""
        deadline = time.monotonic() + _DEADLINE_SECONDS
        while True:
            status, reply = self.ask(route, **query)
            if status != 200 or (reply["status"] == "ready" and until(reply["data"])):
                return status, reply
            assert time.monotonic() < deadline, f"{route} is still {str(reply)[:500]}"
            time.sleep(0.05)

    def get(self, route, until=lambda data: True, **query):
        status, reply = self.settled(route, until, **query)
        assert status == 200, f"{reply}\n{self.log}"
        return reply["data"]


@contextmanager
def tensorboard(*flags, hide=("tensorflow",), python=sys.executable, cwd=None):
    """Yields a `Board`. `hide` names the packages that TensorBoard should not find."""
    command = [
        python,
        "-c",
        _LAUNCH.format(hidden=tuple(hide)),
        "--host=127.0.0.1",
        "--port=0",
        *map(str, flags),
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".log") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=cwd, start_new_session=True)
        try:
            yield Board(_wait_for_url(process, Path(log.name)), log.name)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _wait_for_url(process, log):
    deadline = time.monotonic() + _DEADLINE_SECONDS
    while not (found := re.search(r"TensorBoard \S+ at (http://\S+)", log.read_text())):
        assert process.poll() is None, log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.05)
    return found[1]
