"""gradmark's models and optimisers in TensorFlow's own operations.

Keras 3 would be slower: it uses neither the fused batch norm nor the fused optimiser kernels.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import tensorflow as tf

Layer = Callable[[tf.Tensor], tf.Tensor]
# Applies a gradient to one weight, given the number of the step.
Update = Callable[[tf.Tensor, tf.Tensor], None]


def chain(*layers: Layer) -> Layer:
    def apply(x: tf.Tensor) -> tf.Tensor:
        for layer in layers:
            x = layer(x)
        return x

    return apply


class Network:
    """Makes layers and keeps their weights, which stay in fp32 whatever the activations' type."""

    def __init__(self, dtype: tf.DType) -> None:
        self.dtype = dtype
        self.weights: list[tf.Variable] = []
        self._random = np.random.default_rng(0)

    def weight(self, *shape: int, deviation: float = 0, mean: float = 0) -> tf.Variable:
        values = (self._random.random(shape, np.float32) - 0.5) * (deviation * math.sqrt(12)) + mean
        self.weights.append(tf.Variable(values))
        return self.weights[-1]

    def biased(self, layer: Layer, outputs: int) -> Layer:
        bias = self.weight(outputs)
        return lambda x: tf.nn.bias_add(layer(x), tf.cast(bias, x.dtype))

    def conv(self, inputs: int, outputs: int, side: int, stride: int = 1) -> Layer:
        kernel = self.weight(side, side, inputs, outputs, deviation=math.sqrt(2 / (side * side * inputs)))
        return lambda x: tf.nn.conv2d(x, tf.cast(kernel, x.dtype), stride, "SAME")

    def dense(self, inputs: int, outputs: int) -> Layer:
        matrix = self.weight(inputs, outputs, deviation=math.sqrt(1 / (3 * inputs)))
        return self.biased(lambda x: tf.matmul(x, tf.cast(matrix, x.dtype)), outputs)

    def conv_bn(self, inputs: int, outputs: int, side: int, stride: int = 1, gain: float = 1) -> Layer:
        conv, scale, shift = (
            self.conv(inputs, outputs, side, stride),
            self.weight(outputs, mean=gain),
            self.weight(outputs),
        )
        mean, variance = tf.Variable(tf.zeros(outputs)), tf.Variable(tf.ones(outputs))

        def apply(x: tf.Tensor) -> tf.Tensor:
            y, new_mean, new_variance = tf.compat.v1.nn.fused_batch_norm(
                conv(x), scale, shift, mean, variance, epsilon=1e-5, exponential_avg_factor=0.1
            )
            mean.assign(new_mean)
            variance.assign(new_variance)
            return y

        return apply

    def layer_norm(self, width: int) -> Layer:
        scale, shift = self.weight(width, mean=1), self.weight(width)

        def apply(x: tf.Tensor) -> tf.Tensor:
            x = tf.cast(x, tf.float32)
            mean, variance = tf.nn.moments(x, [-1], keepdims=True)
            return tf.cast((x - mean) * tf.math.rsqrt(variance + 1e-12) * scale + shift, self.dtype)

        return apply


@dataclass
class Task:
    # Of a batch with fresh labels.
    loss: Callable[[], tf.Tensor]
    optimizer: Callable[[tf.Variable], Update]


def momentum(rate: float, weight: tf.Variable) -> Update:
    velocity = tf.Variable(tf.zeros_like(weight))
    return lambda gradient, _: tf.raw_ops.ResourceApplyMomentum(
        var=weight.handle, accum=velocity.handle, lr=rate, grad=gradient + 1e-4 * weight, momentum=0.9
    )


def rmsprop(weight: tf.Variable) -> Update:
    square, move = tf.Variable(tf.zeros_like(weight)), tf.Variable(tf.zeros_like(weight))
    # Its epsilon is under the root.
    return lambda gradient, _: tf.raw_ops.ResourceApplyRMSProp(
        var=weight.handle,
        ms=square.handle,
        mom=move.handle,
        lr=1e-3,
        rho=0.9,
        momentum=0.0,
        epsilon=1e-16,
        grad=gradient,
    )


def adamw(weight: tf.Variable) -> Update:
    mean, square = tf.Variable(tf.zeros_like(weight)), tf.Variable(tf.zeros_like(weight))

    def update(gradient: tf.Tensor, step: tf.Tensor) -> None:
        weight.assign(weight * (1 - 3e-5 * 0.01))
        tf.raw_ops.ResourceApplyAdam(
            var=weight.handle,
            m=mean.handle,
            v=square.handle,
            beta1_power=0.9**step,
            beta2_power=0.999**step,
            lr=3e-5,
            beta1=0.9,
            beta2=0.999,
            epsilon=1e-8,
            grad=gradient,
        )

    return update


def dropout(rate: float) -> Layer:
    return lambda x: tf.nn.dropout(x, rate)


def cross_entropy(logits: tf.Tensor) -> tf.Tensor:
    labels = tf.random.uniform(logits.shape[:-1], 0, logits.shape[-1], tf.int32)
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, tf.cast(logits, tf.float32)))


def classifier(net: Network, layers: list[Layer], *shape: int) -> Callable[[], tf.Tensor]:
    # A variable, since work on a constant would be done once, at compile time.
    images = tf.Variable(tf.cast(tf.random.normal(shape), net.dtype), trainable=False)
    return lambda: cross_entropy(chain(*layers)(images))


def bottleneck(net: Network, inputs: int, width: int, stride: int) -> Layer:
    body = chain(
        net.conv_bn(inputs, width, 1),
        tf.nn.relu,
        net.conv_bn(width, width, 3, stride),
        tf.nn.relu,
        net.conv_bn(width, 4 * width, 1, gain=0.1),
    )
    shortcut = net.conv_bn(inputs, 4 * width, 1, stride) if stride != 1 or inputs != 4 * width else chain()
    return lambda x: tf.nn.relu(body(x) + shortcut(x))


def resnet(depths: tuple[int, ...], net: Network, batch: int, _: int) -> Task:
    layers = [net.conv_bn(3, 64, 7, 2), tf.nn.relu, lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME")]
    channels = 64
    for stage, blocks in enumerate(depths):
        for block in range(blocks):
            layers.append(bottleneck(net, channels, 64 << stage, 2 if stage and not block else 1))
            channels = 256 << stage
    layers += [lambda x: tf.reduce_mean(x, (1, 2)), net.dense(channels, 1000)]
    return Task(classifier(net, layers, batch, 224, 224, 3), partial(momentum, 0.01))


def vgg16(net: Network, batch: int, _: int) -> Task:
    layers: list[Layer] = []
    channels = 3
    for width, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            layers += [net.biased(net.conv(channels, width, 3), width), tf.nn.relu]
            channels = width
        layers.append(lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"))
    layers.append(lambda x: tf.reshape(x, (batch, -1)))
    for inputs in (512 * 49, 4096):
        layers += [net.dense(inputs, 4096), tf.nn.relu, dropout(0.5)]
    return Task(classifier(net, [*layers, net.dense(4096, 1000)], batch, 224, 224, 3), partial(momentum, 0.001))


def mlp(net: Network, batch: int, _: int) -> Task:
    hidden = [layer for inputs in (784, 512) for layer in (net.dense(inputs, 512), tf.nn.relu, dropout(0.2))]
    return Task(classifier(net, [*hidden, net.dense(512, 10)], batch, 784), rmsprop)


def encoder_layer(net: Network, batch: int, length: int) -> Layer:
    """On activations of [batch x length, 768]."""
    query, key, value, output = (net.dense(768, 768) for _ in range(4))
    feed_forward = chain(net.dense(768, 3072), tf.nn.gelu, net.dense(3072, 768))
    first_norm, second_norm, drop = net.layer_norm(768), net.layer_norm(768), dropout(0.1)

    def apply(x: tf.Tensor) -> tf.Tensor:
        q, k, v = (tf.transpose(tf.reshape(f(x), (batch, length, 12, 64)), (0, 2, 1, 3)) for f in (query, key, value))
        heads = tf.matmul(drop(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) * 0.125)), v)
        x = first_norm(x + drop(output(tf.reshape(tf.transpose(heads, (0, 2, 1, 3)), (-1, 768)))))
        return second_norm(x + drop(feed_forward(x)))

    return apply


def bert(net: Network, batch: int, length: int) -> Task:
    words, segments, positions = (net.weight(rows, 768, deviation=0.02) for rows in (30522, 2, 512))
    encoder = [encoder_layer(net, batch, length) for _ in range(12)]
    body = chain(net.layer_norm(768), dropout(0.1), *encoder, net.dense(768, 2))

    def embedded(table: tf.Variable) -> tf.Tensor:
        return tf.gather(table, tf.random.uniform((batch, length), 0, table.shape[0], tf.int32))

    def loss() -> tf.Tensor:
        logits = body(tf.reshape(embedded(words) + embedded(segments) + positions[:length], (-1, 768)))
        return cross_entropy(tf.transpose(tf.reshape(logits, (batch, length, 2)), (0, 2, 1)))

    return Task(loss, adamw)


TASKS: dict[str, Callable[[Network, int, int], Task]] = {
    "resnet50": partial(resnet, (3, 4, 6, 3)),
    "resnet152": partial(resnet, (3, 8, 36, 3)),
    "vgg16": vgg16,
    "bert-base": bert,
    "mnist-mlp": mlp,
}
