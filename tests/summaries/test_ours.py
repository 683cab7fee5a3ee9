import numpy as np
import pytest

from tb_featimp.errors import UnreadableError
from tb_featimp.results.statistics import Block
from tb_featimp.summaries import ours

# As the first release wrote it. Users keep their event files, so never change this.
CONTENT = b'{"version":1}'
VERSION_1 = b"""{"version":1,"step_unit":"epoch","measurement":{"checkpoint":null,"step":2,"rows":300,
"repeats":5,"task":"binary","loss":"binary_crossentropy","baseline_loss":0.4,"features":[{"name":"shop",
"output_shift":0.5,"output_shift_error":0.01,"loss_increase":0.002,"loss_increase_error":0.001,
"noise_floor":0.003,"verdict":"not_useful","train_loss_increase":null,"columns":[],"correlated_with":[]}],
"groups":[],"advice":{"features":["shop"],"parameters_saved":6,"message":"Retrain."},"notes":["A note."]},
"parts":{"shop":[{"kind":"embedding","kernel":"k","rows":[0,2],"table":"t","categories":2}]},
"shapes":{"k":[2,1],"t":[2,2]},"weights":[[{"variable":"k","rows":[0,2]},{"statistics":{"count":2,
"non_finite":0,"mean":0.0,"std":1.0,"min":-1.0,"max":1.0,"mean_abs":1.0,"l2":1.414,"max_row_norm":1.0,
"zero_share":0.0},"histogram":{"edges":[-1.0,0.0,1.0],"counts":[1,1]}}]]}"""


def decode(payload, content=CONTENT):
    return ours.decode(content, np.array(payload, object))


def test_the_first_format_is_still_read():
    logged = decode(VERSION_1)
    assert (logged.step_unit, logged.measurement.step) == ("epoch", 2)
    assert logged.measurement.features[0].output_shift == 0.5
    assert logged.measurement.advice.parameters_saved == 6
    assert logged.parts == {"shop": (ours.LoggedPart("embedding", "k", (0, 2), "t", 2),)}
    assert logged.weights[Block("k", (0, 2))].histogram.counts == (1, 1)


def test_a_newer_format_asks_for_an_upgrade():
    for payload, content in ((b"\xff", b'{"version":2}'), (b'{"version":2}', CONTENT)):
        with pytest.raises(UnreadableError, match=r"format version 2.*Upgrade"):
            decode(payload, content)


@pytest.mark.parametrize("payload", [VERSION_1[:-9], b'{"version":1}', 1.5, [VERSION_1, VERSION_1]])
def test_a_damaged_summary_is_a_named_error(payload):
    with pytest.raises(UnreadableError, match="damaged"):
        decode(payload)
