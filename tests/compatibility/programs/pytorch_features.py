"""Each function uses one part of PyTorch on the device, and compares with the CPU. The arguments choose among them."""

import copy
import sys

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close


def train(model, x, steps=2, optimiser=torch.optim.AdamW):
    """The loss falls, and at each step it is that of the CPU."""
    results = []
    for device in ("cpu", "cuda"):
        net = copy.deepcopy(model).to(device)
        step, losses = optimiser(net.parameters(), lr=0.01), []
        for _ in range(steps):
            step.zero_grad()
            output = net(x.to(device))
            loss = ((output[0] if isinstance(output, tuple) else output) - 1).square().mean()
            loss.backward()
            step.step()
            losses.append(loss.item())
        results.append(losses)
    assert results[0][-1] < results[0][0]
    assert_close(results[1], results[0], rtol=1e-3, atol=1e-5)


def adding():
    assert (torch.ones(4, device="cuda") + 1).tolist() == [2] * 4


def perceptron():
    train(nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2)), torch.randn(4, 8), optimiser=torch.optim.SGD)


def convolution():
    torch.backends.cudnn.enabled = torch.backends.cudnn.benchmark = True
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 2)
    train(nn.Sequential(*layers), torch.randn(2, 3, 8, 8))


def recurrence():
    train(nn.GRU(4, 8), torch.randn(3, 2, 4))
    train(nn.LSTM(4, 8), torch.randn(3, 2, 4))


def transformer():
    train(nn.TransformerEncoderLayer(32, 4, 64, dropout=0, batch_first=True), torch.randn(2, 8, 32), steps=3)


def attention():
    for dtype, tolerance in ((torch.float32, 1e-4), (torch.float16, 1e-2), (torch.bfloat16, 1e-1)):
        for width in (32, 128):
            inputs, results = torch.randn(3, 1, 1, 8, width).to(dtype), []
            for x in (inputs.float(), inputs.cuda()):
                x = x.detach().requires_grad_()
                y = nn.functional.scaled_dot_product_attention(*x, is_causal=True)
                y.sum().backward()
                results.append((y.float().cpu(), x.grad.float().cpu()))
            assert_close(*results, rtol=tolerance, atol=tolerance)


def fused_attention():
    x = torch.randn(3, 1, 1, 8, 32)
    for backend, dtype in ((SDPBackend.EFFICIENT_ATTENTION, torch.float32), (SDPBackend.FLASH_ATTENTION, torch.half)):
        with sdpa_kernel(backend):
            y = nn.functional.scaled_dot_product_attention(*x.to(dtype).cuda())
        assert_close(y.cpu().float(), nn.functional.scaled_dot_product_attention(*x), rtol=1e-2, atol=1e-2)


def autocast():
    model, x = nn.Linear(16, 8).cuda(), torch.randn(4, 16).cuda()
    for dtype in (torch.float16, torch.bfloat16):
        scaler, step = torch.amp.GradScaler(init_scale=16), torch.optim.Adam(model.parameters(), fused=True)
        with torch.autocast("cuda", dtype):
            y = model(x)
        assert y.dtype == dtype
        assert_close(y.float(), model(x), rtol=0.05, atol=0.05)
        before = model.weight.clone()
        scaler.scale(y.float().square().mean()).backward()
        scaler.step(step)
        assert not torch.equal(before, model.weight)


def streams():
    x, side = torch.arange(64.0).pin_memory(), torch.cuda.Stream()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.stream(side):
        start.record()
        y = x.cuda(non_blocking=True) * 2
        end.record()
    torch.cuda.current_stream().wait_stream(side)
    assert y.sum().item() == 63 * 64
    assert start.elapsed_time(end) > 0


def graphs():
    model, x, graph = nn.Linear(8, 8).cuda(), torch.zeros(2, 8, device="cuda"), torch.cuda.CUDAGraph()
    model(x)
    with torch.cuda.graph(graph):
        y = model(x).tanh()
    x.copy_(torch.randn(2, 8))
    graph.replay()
    assert_close(y, model(x).tanh())


def fourier():
    x = torch.randn(6, 20)
    assert_close(torch.fft.rfft2(x.cuda()).cpu(), torch.fft.rfft2(x), rtol=1e-4, atol=1e-4)


def factorisations():
    """Complex, and with more rows than a warp has lanes and more columns than a block has warps."""
    tall, sides = torch.randn(35, 10, dtype=torch.cfloat), torch.randn(10, 3, dtype=torch.cfloat)

    def results(tall, sides):
        square, (normals, taus) = tall.mH @ tall, torch.geqrf(tall)
        yield from (torch.linalg.lu(tall), torch.linalg.lu(tall.mT), torch.linalg.solve(square, sides))
        yield torch.linalg.qr(tall, mode="complete")
        for flag in (False, True):
            yield (factor := torch.linalg.cholesky(square, upper=flag))
            yield torch.cholesky_solve(sides, factor, upper=flag)
            yield torch.ormqr(normals, taus, tall, transpose=flag)
            yield torch.ormqr(normals, taus, tall.mT, left=False, transpose=flag)
        yield torch.linalg.cholesky_ex(-square).info

    ours = list(results(tall.cuda(), sides.cuda()))
    assert_close(ours, list(results(tall, sides)), rtol=1e-3, atol=1e-3, check_device=False)


def special_functions():
    x = torch.rand(16)
    assert_close(torch.special.erfcx(x.cuda()).cpu(), torch.special.erfcx(x))


def bfloat_atomics():
    x, places = torch.ones(8, dtype=torch.bfloat16).cuda(), torch.tensor([0, 1, 1, 2, 2, 2, 2, 0]).cuda()
    assert x[:3].index_add(0, places, x).tolist() == [3, 3, 5]


def random_numbers():
    torch.manual_seed(0)
    assert_close(torch.randn(3, device="cuda").tolist(), [-0.9247, -0.4253, -2.6438], rtol=0, atol=1e-4)


def compiling():
    def function(x, w):
        return torch.softmax((x @ w).sin() + 1, 1).square().sum()

    x, w = torch.randn(4, 16), torch.randn(16, 16, requires_grad=True)
    ours = w.detach().cuda().requires_grad_()
    torch.compile(function)(x.cuda(), ours).backward()
    function(x, w).backward()
    assert_close(ours.grad.cpu(), w.grad, rtol=1e-3, atol=1e-5)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        torch.manual_seed(1)
        globals()[name]()
        print(name, "ok", flush=True)
