"""Lists the public surface, one fact to a line. To pin a release: python -m tests.released.surface"""

import argparse
import dataclasses
import inspect
import typing

import tb_featimp
from tb_featimp.cli.main import build_parser
from tb_featimp.server.loader import FeatureImportanceLoader
from tb_featimp.server.plugin import FeatureImportancePlugin
from tb_featimp.server.routes import ROUTES
from tb_featimp.service.queries.summaries import blob
from tb_featimp.service.upkeep import StoreReport

RESULT_OF_COMMAND = {
    "report": tb_featimp.Report,
    "feature": tb_featimp.FeatureDetail,
    "measure": tb_featimp.Measurement,
    "predict": tb_featimp.Predictions,
    "explain": tb_featimp.Explanation,
    "interactions": tb_featimp.Interactions,
    "compare": tb_featimp.Comparison,
    "store": StoreReport,
}


def surface():
    return sorted({*_python(), *_command_line(), *_tensorboard()})


def _python():
    for name in tb_featimp.__all__:
        value = getattr(tb_featimp, name)
        yield f"python {name}"
        if dataclasses.is_dataclass(value):
            yield from _keys(f"python {name}", value)
        elif inspect.isfunction(value):
            yield from _parameters(f"python {name}", inspect.signature(value).parameters.values())
            yield f"python {name} returns {_names(typing.get_type_hints(value)['return'])}"
        elif inspect.isclass(value):
            yield from (f"python {name} is a {base.__name__}" for base in value.__bases__)
            if "__init__" in vars(value):
                yield from _parameters(f"python {name}", inspect.signature(value).parameters.values())


def _command_line():
    parser = build_parser()
    commands = next(a for a in parser._actions if isinstance(a, argparse._SubParsersAction)).choices
    yield from _flags("tb-featimp", parser)
    for name, command in commands.items():
        yield from _flags(f"tb-featimp {name}", command)
    for name, result in RESULT_OF_COMMAND.items():
        yield f"tb-featimp {name} prints {result.__name__}"
    yield from _keys("tb-featimp store prints StoreReport", StoreReport)


def _tensorboard():
    parser = argparse.ArgumentParser(add_help=False)
    FeatureImportanceLoader().define_flags(parser)
    yield from _flags("tensorboard", parser)
    for route in (*ROUTES, blob):
        where = f"GET {FeatureImportancePlugin.plugin_name}/{route.__name__}"
        _, *parameters = inspect.signature(route).parameters.values()
        hints = typing.get_type_hints(route)
        yield from _parameters(where, parameters)
        for parameter in parameters:
            yield from _keys(f"{where} takes {parameter.name}", hints[parameter.name])
        yield from _keys(f"{where} gives ", hints["return"])


def _parameters(where, parameters):
    """One line holds all the required ones, so that it changes when another joins them."""
    parameters = list(parameters)
    yield f"{where} needs ({', '.join(p.name for p in parameters if p.default is p.empty)})"
    for position, parameter in enumerate(parameters):
        yield f"{where} takes {parameter.name}"
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{where} takes {parameter.name} at {position}"
        if parameter.default is not parameter.empty:
            yield f"{where} takes {parameter.name} = {parameter.default!r}"


def _flags(where, parser):
    needed = [
        action.option_strings[0] if action.option_strings else action.dest for action in parser._actions
    ]
    needed = [name for name, action in zip(needed, parser._actions, strict=True) if action.required]
    yield f"{where} needs ({', '.join(needed)})"
    for action in parser._actions:
        for flag in action.option_strings:
            yield f"{where} {flag}{'' if action.nargs == 0 else ' VALUE'}"
            yield from (f"{where} {flag} {choice}" for choice in action.choices or ())


def _keys(path, hint, variables=None):
    """Every key under a type, and every word that an enumerated value can be."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, typing.TypeVar):
        yield from _keys(path, variables[hint])
    elif dataclasses.is_dataclass(origin or hint):
        own = dict(zip(getattr(origin, "__parameters__", ()), arguments, strict=True))
        for name, field in typing.get_type_hints(origin or hint).items():
            yield f"{path}.{name}"
            yield from _keys(f"{path}.{name}", field, own)
    elif origin is typing.Literal:
        yield from (f"{path} {word!r}" for word in arguments)
    else:
        for argument in arguments:
            yield from _keys(path + {tuple: "[]", dict: "{}"}.get(origin, ""), argument, variables)


def _names(hint):
    return " | ".join(each.__name__ for each in typing.get_args(hint) or [hint])


if __name__ == "__main__":
    print(*surface(), sep="\n")
