"""From a request to a function's arguments, and from its result or error to a response."""

import gzip
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, get_type_hints

import msgspec
from tensorboard.backend.http_util import Respond
from werkzeug import Request

from tb_featimp.errors import FeatimpError, UsageError
from tb_featimp.limits import MAX_QUERY_BYTES
from tb_featimp.results.encoding import to_json
from tb_featimp.service.failures import explain
from tb_featimp.service.memo import Memo

_JSON = "application/json"


class Content(NamedTuple):
    body: bytes
    media_type: str
    encoding: str | None = None


def application(handler: Callable[[Request], Content]) -> Callable[..., Any]:
    """Returns a WSGI application that answers every failure with JSON, and never reads a body."""

    def refusal(request: Request, code: int, message: str) -> Any:
        return Respond(request, to_json({"status": "error", "message": message}), _JSON, code=code)

    @Request.application
    def respond(request: Request) -> Any:
        if request.method not in ("GET", "HEAD"):
            return refusal(request, 405, "This route is read-only: use GET.")
        if len(request.query_string) > MAX_QUERY_BYTES:
            return refusal(request, 414, f"The query is over the limit of {MAX_QUERY_BYTES:,} bytes.")
        try:
            body, media_type, encoding = handler(request)
            return Respond(request, body, media_type, content_encoding=encoding)
        except Exception as error:
            code = 400 if isinstance(error, UsageError) else 422 if isinstance(error, FeatimpError) else 500
            return refusal(request, code, explain(error))

    return respond


class JsonRoute:
    """Keeps its last few replies encoded: for a large model, encoding costs far more than answering."""

    def __init__(self, route: Callable[..., object], service: object) -> None:
        self._route, self._service, self._encoded = route, service, Memo(4)

    def __call__(self, request: Request) -> Content:
        reply = self._route(self._service, **parse_query(self._route, request))
        return self._encoded.get(
            request.query_string, lambda: compressed(to_json(reply), _JSON), version=reply
        )


def compressed(body: bytes, media_type: str) -> Content:
    """Gzips a body, which TensorBoard unpacks again for a client that does not take gzip."""
    return Content(gzip.compress(body, compresslevel=3), media_type, "gzip")


def parse_query(function: Callable[..., object], request: Request) -> dict[str, Any]:
    """Returns the arguments after the function's first. Text is taken as it is, and all else as JSON."""
    parameters, hints = _signature(function)
    if unknown := [name for name in request.args if name not in parameters]:
        raise UsageError(
            f"There is no parameter {unknown[0]!r}. This route takes: {', '.join(parameters) or 'none'}."
        )
    arguments = {}
    for name, parameter in parameters.items():
        if name in request.args:
            arguments[name] = _parse(name, request.args[name], hints[name])
        elif parameter.default is parameter.empty:
            raise UsageError(f"The parameter {name!r} is required.")
    return arguments


def _parse(name: str, text: str, hint: Any) -> Any:
    try:
        return msgspec.convert(text, hint)
    except msgspec.ValidationError:
        pass
    try:
        return msgspec.json.decode(text, type=hint)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{text[:80]!r} is not a valid value for {name!r} ({error}).") from error


@cache
def _signature(function: Callable[..., object]) -> tuple[dict[str, inspect.Parameter], dict[str, Any]]:
    _, *parameters = inspect.signature(function).parameters.values()
    return {p.name: p for p in parameters}, get_type_hints(function, include_extras=True)
