"""A small network learns exclusive or, in tinygrad. From its third call on, `TinyJit` makes a step one CUDA graph.

pip install tinygrad
baikal run python examples/tinygrad_xor.py
"""

import sys

from tinygrad import Context, Device, Tensor, TinyJit, nn

STEPS = 30


def main():
    Tensor.manual_seed(1)
    inputs, answers = Tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]), Tensor([[0.0], [1.0], [1.0], [0.0]])
    layers = [nn.Linear(2, 8), Tensor.tanh, nn.Linear(8, 1)]
    optimiser = nn.optim.Adam(nn.state.get_parameters(layers), lr=0.1)

    @TinyJit
    def step():
        optimiser.zero_grad()
        loss = (inputs.sequential(layers) - answers).square().mean().backward()
        return loss.realize(*optimiser.schedule_step())

    with Context(TRAINING=1):
        losses = [step().item() for _ in range(STEPS)]
    right = (inputs.sequential(layers) > 0.5).tolist() == (answers > 0.5).tolist()
    print(f"{'PASS' if right else 'FAIL'}: on {Device.DEFAULT} the loss fell from {losses[0]:.3f} to {losses[-1]:.3f}")
    return not right


if __name__ == "__main__":
    sys.exit(main())
