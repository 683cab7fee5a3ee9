"""Has libhdf5 rewrite an unusual file in the classic form, in a process that is free to crash."""

import io
import os
import struct
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from tb_featimp import limits
from tb_featimp.checkpoints.candidate import NoModelError
from tb_featimp.checkpoints.damage import damaged, parsing
from tb_featimp.checkpoints.hdf5 import classic
from tb_featimp.checkpoints.hdf5.catalog import Hdf5Contents, mentions_keras
from tb_featimp.checkpoints.hdf5.headers import UnusualFileError
from tb_featimp.errors import LimitError, UnreadableError
from tb_featimp.files.local import LocalSource
from tb_featimp.files.source import Paged, Source
from tb_featimp.files.storage import access_error

# The child opens no file of the logdir: it asks for (offset, length) on its output, and reads its input.
REQUEST = struct.Struct("<QQ")
COPY, REASON = "copy.h5", "reason.txt"
NO_MODEL, OVER_LIMIT, REFUSED = 3, 4, 5
_SLOWEST_BYTES_PER_SECOND = 2 << 20  # Low, so that a large file on slow storage is not taken for a hang.


def read_catalog(source: Source, known_model: bool, resources: ExitStack) -> Hdf5Contents:
    if not (known_model or mentions_keras(source)):
        raise NoModelError(source.name)
    source.verify()
    try:
        scratch = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="tb-featimp-")))
        _raise_for(_run_child(source, known_model, scratch), source.name, scratch)
        copy = LocalSource(source.name, resources.enter_context(io.FileIO(scratch / COPY)))
    except OSError as error:
        raise access_error(source.name, error) from error
    source.check_unchanged()
    with parsing(source.name, UnusualFileError):
        return classic.read_catalog(copy, known_model)


def _run_child(source: Source, known_model: bool, scratch: Path) -> int:
    seconds = limits.MAX_HELPER_SECONDS + source.size // _SLOWEST_BYTES_PER_SECOND
    arguments = [source.name, str(source.size), str(int(known_model)), str(seconds)]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path)),
        "HDF5_PLUGIN_PRELOAD": "::",  # A file's filters load no code.
        "OPENBLAS_NUM_THREADS": "1",
    }
    child = subprocess.Popen(
        [sys.executable, "-m", f"{__package__}.rewrite", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=scratch,
        env=environment,
    )
    assert child.stdin is not None
    assert child.stdout is not None
    watchdog, pages = threading.Timer(seconds, child.kill), Paged(source)
    watchdog.start()
    try:
        with suppress(BrokenPipeError), child:
            while len(request := child.stdout.read(REQUEST.size)) == REQUEST.size:
                child.stdin.write(pages.read(*REQUEST.unpack(request)))
                child.stdin.flush()
        return child.wait()
    finally:
        watchdog.cancel()


def _raise_for(status: int, name: str, scratch: Path) -> None:
    if status == NO_MODEL:
        raise NoModelError(name)
    if status in (OVER_LIMIT, REFUSED):
        raise (LimitError if status == OVER_LIMIT else UnreadableError)((scratch / REASON).read_text("utf-8"))
    if status:
        raise damaged(name, "the HDF5 library crashed on it or ran out of time")
