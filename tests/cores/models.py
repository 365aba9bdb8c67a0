"""Random models, as their files hold them."""


def layer(rng, shape, shift, most=7, kept=1.0):
    weights = rng.integers(-most - 1, most + 1, shape) * (rng.random(shape) < kept)
    return {"weights": weights.tolist(), "biases": rng.integers(-200, 201, shape[0]).tolist(), "shift": shift}


def dense(rng, widths=(16, 32, 32, 5), shifts=(3, 3, 0), input_bits=8, **weights):
    layers = [layer(rng, (widths[n + 1], widths[n]), shift, **weights) for n, shift in enumerate(shifts)]
    return {"kind": "dense", "inputs": widths[0], "input_bits": input_bits, "activation_bits": 8, "layers": layers}


def trees(rng, task, count, depth, ragged=0.0):
    def node(left):
        if not left or rng.random() < ragged:
            return int(rng.integers(-128, 128))
        return [int(rng.integers(16)), int(rng.integers(-64, 64)), node(left - 1), node(left - 1)]

    forest = [node(depth) for _ in range(count)]
    return {"kind": "trees", "task": task, "inputs": 16, "input_bits": 8, "bias": -9, "trees": forest}


def cnn(rng, outputs=2, shifts=(3, 6), most=7):
    convolution = layer(rng, (4, 2, 2), shifts[0], most)
    return {"kind": "cnn", "convolution": convolution, "dense": layer(rng, (outputs, 196), shifts[1], 127)}
