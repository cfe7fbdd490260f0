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

    mean, variance = weights(2), tf.Variable([0.5, 2.0])

    def older(x: Any) -> Any:
        """Uses the ops of Keras 2, and of its applications."""
        x = tf.compat.v1.nn.fused_batch_norm(x, variance, mean, mean, variance, is_training=False)[0]
        x = tf.nn.avg_pool2d(tf.nn.elu(x), 3, 2, "SAME")
        x = tf.add_n([x, tf.nn.selu(x), tf.math.squared_difference(x, 1.0)])
        x = tf.reshape(x[:, ::-1, 1:], [tf.shape(x)[0], 3, -1])
        x = tf.squeeze(tf.reduce_max(tf.expand_dims(x, -1), 1, keepdims=True), [1, 3])
        return tf.stack([x[..., 0], x[:, -1] ** 2], 1)

    convert = importlib.import_module("tensorflow.python.framework.convert_to_constants")
    for name, model, shape in [
        ("mlp", mlp, [4]),
        ("cnn", cnn, [10, 9, 2]),
        ("older", older, [6, 5, 2]),
        ("keras_dense", keras_dense(), [3, 4]),
        ("keras_cnn", keras_cnn(), [9, 8, 2]),
    ]:
        traced = tf.function(model, autograph=False).get_concrete_function(tf.TensorSpec([None, *shape]))
        frozen = convert.convert_variables_to_constants_v2(traced)
        (folder / f"{name}.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
        x = tf.round(tf.random.normal([2, *shape]) * 4) / 4
        sample = {"shape": x.shape.as_list(), "input": flat(x), "output": flat(model(x))}
        (folder / f"{name}.json").write_text(json.dumps(sample) + "\n")


def with_random_weights(model: Any) -> Any:
    """Makes the running statistics and the biases count."""
    for weight in model.weights:
        if "variance" in weight.name:
            weight.assign(tf.random.uniform(weight.shape, 0.5, 2))
        else:
            weight.assign(tf.random.normal(weight.shape, stddev=0.4))
    return lambda x: model(x, training=False)


def keras_dense() -> Any:
    layers = tf.keras.layers
    stack = [
        layers.Input([3, 4]),
        layers.Dense(4, "gelu"),
        layers.LayerNormalization(),
        layers.Conv1D(4, 2, padding="causal", activation="swish"),
        layers.MaxPooling1D(2, 1),
        layers.Flatten(),
        layers.Dropout(0.5),
        layers.Dense(5),
        layers.BatchNormalization(),
        layers.LeakyReLU(),
        layers.Dense(3, "softmax"),
    ]
    return with_random_weights(tf.keras.Sequential(stack))


def keras_cnn() -> Any:
    layers = tf.keras.layers
    image = layers.Input([9, 8, 2])
    x = layers.Conv2D(4, 3, strides=2)(layers.ZeroPadding2D(((0, 1), (2, 1)))(layers.Rescaling(0.5, 1)(image)))
    x = layers.ReLU(6)(layers.BatchNormalization()(x))
    y = layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2, activation="hard_swish")(x)
    x = layers.Add()([x, layers.SeparableConv2D(4, 2, padding="same")(y)])
    gate = layers.Reshape([1, 1, 4])(layers.Dense(4, "sigmoid")(layers.GlobalAveragePooling2D()(x)))
    x = layers.Concatenate()([layers.Multiply()([x, gate]), layers.MaxPooling2D(2, 1, "same")(x)])
    x = layers.Conv2DTranspose(2, 3, 2, "same")(layers.Conv2D(4, 1)(x))
    x = layers.Flatten()(layers.AveragePooling2D(3, 2, "same")(layers.Cropping2D(((1, 0), (0, 1)))(x)))
    return with_random_weights(tf.keras.Model(image, layers.Dense(3)(x)))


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
