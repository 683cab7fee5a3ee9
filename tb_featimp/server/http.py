"""From a request to a function's arguments, and from its result or error to a response."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, get_type_hints

import msgspec
from tensorboard.backend.http_util import Respond
from werkzeug import Request

from tb_featimp.errors import FeatimpError, UsageError
from tb_featimp.limits import MAX_QUERY_BYTES
from tb_featimp.results.encoding import to_json
from tb_featimp.service.failures import explain

Content: TypeAlias = tuple[bytes, str]
"""A body and its media type."""

_JSON = "application/json"


def application(handler: Callable[[Request], Content]) -> Callable[..., Any]:
    """A WSGI application that answers every failure with JSON. It never reads a request's body."""

    def refusal(request: Request, code: int, message: str) -> Any:
        return Respond(request, to_json({"status": "error", "message": message}), _JSON, code=code)

    @Request.application
    def respond(request: Request) -> Any:
        if request.method not in ("GET", "HEAD"):
            return refusal(request, 405, "This route is read-only: use GET.")
        if len(request.query_string) > MAX_QUERY_BYTES:
            return refusal(request, 414, f"The query is over the limit of {MAX_QUERY_BYTES:,} bytes.")
        try:
            return Respond(request, *handler(request))
        except Exception as error:
            code = 400 if isinstance(error, UsageError) else 422 if isinstance(error, FeatimpError) else 500
            return refusal(request, code, explain(error))

    return respond


def json_route(route: Callable[..., object], service: object, request: Request) -> Content:
    return to_json(route(service, **parse_query(route, request))), _JSON


def parse_query(function: Callable[..., object], request: Request) -> dict[str, Any]:
    """The arguments after the function's first. Text is taken as it is, and anything else as JSON."""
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
