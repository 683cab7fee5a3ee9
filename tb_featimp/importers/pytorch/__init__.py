"""What a PyTorch checkpoint says: each variable's role and, for a pickled `nn.Sequential`, the network."""

import msgspec

from tb_featimp.checkpoints.pytorch.contents import Contents
from tb_featimp.importers.inferred.stack import stack_network
from tb_featimp.importers.pytorch.modules import hints_from, sequential_layers
from tb_featimp.importers.pytorch.variables import describe_variables
from tb_featimp.importers.trace import Sources, Trace
from tb_featimp.phrases import listed

__all__ = ["trace_pytorch"]


def trace_pytorch(sources: Sources) -> Trace | None:
    record = sources.reader.record("torch_contents")
    if record is None:
        return None
    contents = msgspec.json.decode(record, type=Contents)
    variables = describe_variables(contents, sources.reader)
    copies = dict.fromkeys(key.rpartition("/")[0] for key, kind in contents.others.items() if kind == "copy")
    notes = [f"The file holds further weights under {listed(list(copies))}, which are not scored."] * bool(
        copies
    )
    network = stack_network(layers, variables) if (layers := sequential_layers(contents, variables)) else None
    source = "From the modules of the saved nn.Sequential." if network else ""
    return Trace(network, source, tuple(notes), variables=variables, hints=hints_from(contents))
