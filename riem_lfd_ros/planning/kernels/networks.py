"""The encoder, the neural ODE and the decoder. `learning` holds their twins in torch."""

import math

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.geometry import Pose, keep_sign
from riem_lfd_ros.skill.arrays import HIDDEN_LAYERS, POSE_FEATURES, Floats, Networks

# The norm of net(z, g) levels off here. Unbounded, the ODE can diverge from far off the data.
GREATEST_BEND = 3.0
DECODE_SPACING = 0.012
MOST_DECODED = 400


@kernel
def _silu(v: np.float32) -> np.float32:
    """Return v / (1 + e⁻ᵛ). A series for e^(−v/32), squared five times, vectorises."""
    f = np.float32
    s = min(max(v, f(-30)), f(30)) * f(-1 / 32)
    e = f(1) + s * (f(1) + s * (f(1 / 2) + s * (f(1 / 6) + s * (f(1 / 24) + s * f(1 / 120)))))
    for _ in range(5):
        e *= e
    return v / (f(1) + e)


@kernel
def _affine(weights: Floats, at: int, x: Floats, inputs: int, y: Floats, outputs: int) -> int:
    """Set y = x W + b from the matrix at `at`, and return where the next one starts."""
    # Unsigned indices spare the test for negative ones, which would stop the loops vectorising.
    n, base = np.uint64(outputs), np.uint64(at + inputs * outputs)
    for j in range(n):
        y[j] = weights[base + j]
    for i in range(0, inputs - 3, 4):
        x0, x1, x2, x3, base = x[i], x[i + 1], x[i + 2], x[i + 3], np.uint64(at + i * outputs)
        for j in range(n):
            k = base + j
            near = x0 * weights[k] + x1 * weights[k + n]
            y[j] += near + x2 * weights[k + n + n] + x3 * weights[k + n + n + n]
    for i in range(inputs - inputs % 4, inputs):
        x0, base = x[i], np.uint64(at + i * outputs)
        for j in range(n):
            y[j] += x0 * weights[base + j]
    return at + (inputs + 1) * outputs


@kernel
def perceptron(
    weights: Floats, width: int, x: Floats, inputs: int, y: Floats, outputs: int
) -> None:
    """Map x to y, using both as scratch.

    The last matrix is stored transposed, since its few outputs would fill no vector.
    """
    at = 0
    for _ in range(HIDDEN_LAYERS):
        at = _affine(weights, at, x, inputs, y, width)
        for j in range(np.uint64(width)):
            x[j] = _silu(y[j])
        inputs = width
    for i in range(outputs):
        base = np.uint64(at + i * (width + 1))
        total = weights[base + np.uint64(width)]
        for j in range(np.uint64(width)):
            total += x[j] * weights[base + j]
        y[i] = total


@kernel
def encode(nets: Networks, pose: Pose) -> Array:
    """Return the mean latent code. The input holds the products qᵢ qⱼ, so q and −q agree."""
    x, y = np.empty(nets.width, np.float32), np.empty(nets.width, np.float32)
    for k in range(3):
        x[k] = (pose[k] - nets.centre[k]) / nets.scale
    k = 3
    for i in range(3, 7):
        for j in range(i, 7):
            x[k] = pose[i] * pose[j]
            k += 1
    perceptron(nets.encoder, nets.width, x, POSE_FEATURES, y, nets.latent)
    code = np.empty(nets.latent)
    for k in range(nets.latent):
        code[k] = y[k]
    return code


@kernel
def integrate(nets: Networks, start: Array, goal: Array) -> Array:
    """Solve dz/dt = ((g − z) + ‖g − z‖ net(z, g)) / (1 − t) by the midpoint rule."""
    size, steps, weights, width = nets.latent, nets.steps, nets.field, nets.width
    x, y = np.empty(width, np.float32), np.empty(width, np.float32)
    codes, z = np.empty((steps + 1, size)), start.copy()
    for k in range(size):
        codes[0, k] = z[k]
    for stage in range(2 * steps):
        step, square = stage // 2, 0.0
        for k in range(size):
            square += (goal[k] - z[k]) ** 2
        gap = math.sqrt(square)
        for k in range(size):
            x[k], x[size + k] = z[k], goal[k]
        perceptron(weights, width, x, 2 * size, y, size)
        bend = 0.0
        for k in range(size):
            bend += y[k] ** 2
        gap /= math.sqrt(1 + bend / GREATEST_BEND**2)
        share = (1.0 if stage % 2 else 0.5) / (steps - 0.5 * stage)
        for k in range(size):
            z[k] = codes[step, k] + share * (goal[k] - z[k] + gap * y[k])
            codes[step + 1, k] = z[k]
    return codes


@kernel
def refine(codes: Array, scale: float) -> Array:
    """Return codes about `DECODE_SPACING` apart, on the Catmull-Rom spline through `codes`."""
    last, size, total = len(codes) - 1, codes.shape[1], 0.0
    for i in range(last):
        square = 0.0
        for k in range(size):
            square += (codes[i + 1, k] - codes[i, k]) ** 2
        total += math.sqrt(square)
    wanted = total * scale / DECODE_SPACING
    count = max(last + 1, int(wanted) if wanted < MOST_DECODED else MOST_DECODED)
    fine = np.empty((count, size))
    for n in range(count):
        i = min(n * last // (count - 1), last - 1)
        u = n * last / (count - 1) - i
        for k in range(size):
            b, c = codes[i, k], codes[i + 1, k]
            a = codes[i - 1, k] if i > 0 else 2 * b - c
            d = codes[i + 2, k] if i < last - 1 else 2 * c - b
            bend = 2 * a - 5 * b + 4 * c - d + u * (3 * (b - c) + d - a)
            fine[n, k] = b + 0.5 * u * (c - a + u * bend)
    return fine


@kernel
def decode(nets: Networks, codes: Array) -> Array:
    """Return the mean pose of each code."""
    size, weights, width = nets.latent, nets.decoder, nets.width
    x, y = np.empty(width, np.float32), np.empty(width, np.float32)
    path = np.empty((len(codes), 7))
    for i in range(len(codes)):
        for k in range(size):
            x[k] = codes[i, k]
        perceptron(weights, width, x, size, y, 7)
        for k in range(7):
            path[i, k] = y[k] * nets.scale + nets.centre[k] if k < 3 else y[k]
    keep_sign(path)
    return path
