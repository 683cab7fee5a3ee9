"""What history costs: beside long event files, while watching, on a busy machine, and for a wide model."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from benchmarks import growth, tab
from benchmarks.harness import COMMAND, at_most, command, print_table, race, timed
from tb_featimp.server.routes import models as routes
from tb_featimp.service.catalog import Root
from tb_featimp.service.indexing.indexer import Goal
from tb_featimp.service.live import Service
from tb_featimp.service.options import Options
from tb_featimp.service.queries.importance import importance_series
from tb_featimp.service.workspace import Workspace
from tb_featimp.threads import thread_count

_EVENT_BYTES, _GROWTH = 86e6, 0.1
_TAGS = 10
_WATCH_SECONDS = 30
_POLL_SECONDS = 0.1  # As the tab's first polls.


def _append_events(path: Path, first_step: int, size: float) -> int:
    """Logs scalars until the file has that size, and returns the next step."""
    step = first_step
    with path.open("ab") as file:
        writer = RecordWriter(file)
        while file.tell() < size:
            for tag in range(_TAGS):
                event = event_pb2.Event(wall_time=time.time(), step=step)
                event.summary.value.add(tag=f"batch_metric_{tag}", simple_value=1 / (step + 1))
                writer.write(event.SerializeToString())
            step += 1
    return step


def long_events(run: Path, folder: Path) -> None:
    plain, long = (shutil.copytree(run, folder / name) for name in ("plain", "long"))
    for events in (*plain.glob("events*"), *long.glob("events*")):
        events.unlink()
    step = _append_events(events := long / "events.out.tfevents.1.host", 0, _EVENT_BYTES)
    command("report", plain)
    first = timed(partial(command, "report", long))
    calls = {
        (verb, logdir): partial(command, verb, logdir)
        for verb in ("report", "mapping")
        for logdir in (plain, long)
    }
    timings = race({f"{verb} {logdir.name}": call for (verb, logdir), call in calls.items()})
    _append_events(events, step, _EVENT_BYTES * (1 + _GROWTH))
    grown, repeat = timed(partial(command, "report", long)), timings["report long"]
    rows = [("first report", first.wall, first.cpu, "")]
    for verb in ("report", "mapping"):
        without, beside = timings[f"{verb} plain"], timings[f"{verb} long"]
        rows.append((f"{verb} again, without events", without.wall, without.cpu, ""))
        rows.append((f"{verb} again", beside.wall, beside.cpu, at_most(beside.cpu / without.cpu, 2)))
    share = (grown.cpu - repeat.cpu) / (first.cpu - repeat.cpu)
    rows.append(
        (f"report after {_GROWTH:.0%} more", grown.wall, grown.cpu, f"{share:.0%} of the first reading")
    )
    print_table(
        f"Beside {_EVENT_BYTES / 1e6:g} MB of events", ["", "seconds", "CPU seconds", "CPU ratio"], rows
    )


def watching(run: Path, folder: Path) -> None:
    rows = []
    for runs, target in ((100, 2), (1000, 10)):
        for number in range(runs):
            shutil.copytree(run, folder / str(runs) / f"run{number}", copy_function=os.link)
        call = [COMMAND, "index", str(folder / str(runs)), "--watch"]
        with psutil.Popen(
            call, stdout=subprocess.PIPE, env={**os.environ, "PYTHONUNBUFFERED": "1"}
        ) as watcher:
            try:
                assert all(watcher.stdout.readline() for _ in range(runs))
                watcher.cpu_percent()
                time.sleep(_WATCH_SECONDS)
                rows.append((runs, at_most(watcher.cpu_percent(), target, "%")))
            finally:
                watcher.kill()
    print_table("`index --watch` while nothing changes", ["runs", "share of a core"], rows)


@contextmanager
def _busy_machine() -> Iterator[None]:
    spinners = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2 * thread_count())
    ]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def busy(run: Path, folder: Path) -> None:
    """Runs in this process, since Linux shields a server in a session of its own from the spinning."""

    def workspace() -> Workspace:
        return Workspace([Root(str(run))], Options(cache=tempfile.mkdtemp(dir=folder)))

    def directly() -> None:
        with workspace() as opened:
            importance_series(opened.indexed(opened.names[0], Goal()), None)

    def as_the_tab() -> None:
        service = Service(workspace())
        while (overview := routes.overview(service).data) is None:
            pass
        while routes.importance(service, model=overview.models[0].id).status == "pending":
            time.sleep(_POLL_SECONDS)

    folder.mkdir()
    with _busy_machine():
        direct, polled = (each.wall for each in race({"direct": directly, "tab": as_the_tab}).values())
    rows = [("in the foreground", direct, ""), ("as the tab asks", polled, at_most(polled / direct, 2))]
    print_table("A first ranking, with two processes spinning on each core", ["", "seconds", "ratio"], rows)


def wide(folder: Path) -> None:
    tab.write_logdir(folder)
    first, again = (timed(partial(command, "report", folder)) for _ in range(2))
    rows = [
        ("first report", at_most(first.wall, 45, " s"), first.cpu),
        ("again", f"{again.wall:.3g} s", again.cpu),
    ]
    print_table(f"{tab.FEATURES:,} features × {tab.STEPS} checkpoints", ["", "time", "CPU seconds"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["TB_FEATIMP_CACHE"] = str(folder / "store")
        growth.write_logdir(folder / "usual", checkpoints=3, features=20, runs=1)
        for part in (long_events, watching, busy):
            part(folder / "usual" / "run0", folder / part.__name__)
        wide(folder / "wide")


if __name__ == "__main__":
    main()
