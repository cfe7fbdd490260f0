"""Freezes models with TensorFlow, or runs a frozen graph, for the tests of GraphDef.

    tensorflow_peer.py write FOLDER    writes NAME.pb, and NAME.json with an input and its output
    tensorflow_peer.py run FILE INPUT  prints output_0 for input_0, both as JSON
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

tf: Any = importlib.import_module("tensorflow")


def write(folder: Path) -> None:
    tf.random.set_seed(1)

    def weights(*shape: int) -> Any:
        return tf.Variable(tf.random.normal(shape, stddev=0.4))

    w1, b1, w2 = weights(4, 6), weights(6), weights(3, 6)
    k1, k2, w3 = weights(3, 2, 2, 4), weights(2, 2, 4, 3), weights(3, 2)
    zeros = tf.Variable(tf.zeros(4))

    def mlp(x: Any) -> Any:
        hidden = tf.nn.relu(tf.nn.bias_add(x @ w1, b1))
        return tf.nn.softmax(tf.matmul(hidden, w2, transpose_b=True) / 2)

    def cnn(x: Any) -> Any:
        x = tf.tanh(tf.nn.bias_add(tf.nn.conv2d(x, k1, 2, "SAME"), zeros))
        x = tf.nn.conv2d(tf.nn.max_pool2d(x, 2, 2, "SAME"), k2, 1, "VALID")
        x = tf.reduce_mean(tf.nn.avg_pool2d(x, [2, 1], 1, "VALID"), [1, -2], keepdims=True)
        return tf.sigmoid(tf.reshape(x, [-1, 3]) @ w3)

    convert = importlib.import_module("tensorflow.python.framework.convert_to_constants")
    for name, model, shape in [("mlp", mlp, [4]), ("cnn", cnn, [10, 9, 2])]:
        traced = tf.function(model, autograph=False).get_concrete_function(tf.TensorSpec([None, *shape]))
        frozen = convert.convert_variables_to_constants_v2(traced)
        (folder / f"{name}.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
        x = tf.round(tf.random.normal([2, *shape]) * 4) / 4
        sample = {"shape": x.shape.as_list(), "input": flat(x), "output": flat(model(x))}
        (folder / f"{name}.json").write_text(json.dumps(sample) + "\n")


def flat(x: Any) -> Any:
    return x.numpy().ravel().tolist()


def run(file: Path, sample: Any) -> None:
    definition = tf.compat.v1.GraphDef.FromString(file.read_bytes())
    graph = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(definition, name=""), [])
    x = tf.reshape(tf.constant(sample["input"], tf.float32), sample["shape"])
    print(json.dumps(flat(graph.prune("input_0:0", "output_0:0")(x))))


if sys.argv[1] == "write":
    write(Path(sys.argv[2]))
else:
    run(Path(sys.argv[2]), json.loads(sys.argv[3]))
