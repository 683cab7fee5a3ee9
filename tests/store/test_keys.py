import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np

from tb_featimp.store.keys import digest


@dataclass(frozen=True)
class Scale:
    name: str
    factors: object


@dataclass(frozen=True)
class Shift(Scale):
    pass


def test_values_that_differ_in_any_way_get_different_keys():
    long = np.zeros(5000, np.float32)
    values = [
        *(None, 0, 0.0, False, "0", b"0", 2**70, 2**70 + 1, slice(0, 1), slice(0, 2), range(1)),
        *(["a", "b"], ["b", "a"], [["a"], "b"], {"a": "b"}, {"b": "a"}, {"a", "b"}),
        *(long, long.reshape(2, -1), long.view(np.int32), np.insert(long[1:], 2500, 1)),
        *(np.array(["a", None], object), np.array(["b", None], object)),
        *(Scale("a", 1), Scale("a", 2), Scale("b", 1), Shift("a", 1)),
    ]
    assert len(set(map(digest, values))) == len(values)


def test_a_field_can_be_left_out_at_any_depth():
    scale, without = Scale("a", {"inner": [Scale("b", 1)]}), [(Scale, "name")]
    renamed = Scale("c", {"inner": [Scale("d", 1)]})
    assert digest(scale, without=without) == digest(renamed, without=without)
    assert digest(scale, without=without) != digest(replace(scale, factors=2), without=without)


def test_a_key_is_the_same_in_another_process():
    value = "[{'a', 'b', 'c', 'd'}, np.array(['x', 1], object), np.arange(6).reshape(2, 3).T]"
    script = f"import numpy as np; from tb_featimp.store.keys import digest; print(digest({value}))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == digest(eval(value))
