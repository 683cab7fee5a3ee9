"""What every worker process does: it answers requests on its standard input until that closes."""

import importlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress

from tb_featimp.runtime.worker.wire import WorkerReply, WorkerRequest, receive, send

# A library's messages give the cause first, and then pages of stack.
_MAX_ERROR_CHARACTERS = 400


def serve(package: str, answer: Callable[[WorkerRequest], WorkerReply]) -> None:
    # Whatever a library prints must not get between the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        importlib.import_module(package)
    except Exception as error:
        return send(replies, failure(error))
    send(replies, WorkerReply())
    with suppress(EOFError):
        while True:
            send(replies, answer(receive(sys.stdin.buffer, WorkerRequest)))


def failure(error: Exception) -> WorkerReply:
    text = re.sub(r"\x1b\[[0-9;]*m", "", getattr(error, "message", None) or str(error))
    return WorkerReply(error=" ".join(text.split())[:_MAX_ERROR_CHARACTERS] or type(error).__name__)
