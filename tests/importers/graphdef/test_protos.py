import pytest
import tensorflow as tf

from tb_featimp.importers.graphdef.protos import array_of


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float16, tf.float64])
@pytest.mark.parametrize("values", [-1.5, [0.25, -3.0, 96.0]])
def test_constants_of_every_float_width_are_decoded(values, dtype):
    assert array_of(tf.make_tensor_proto(values, dtype)).tolist() == values
