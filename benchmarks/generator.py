"""Speed of the bundled generator and of the published size (random weights), as ratios measured in one run.

python benchmarks/generator.py [--device cuda] [--cpu-time]
"""

import statistics
import time
from collections.abc import Callable

import torch
import typer
from torch.utils.flop_counter import FlopCounterMode

from vbiopsy.core.device import half_precision, pick_device
from vbiopsy.gan.generator import Generator
from vbiopsy.gan.layers import central
from vbiopsy.learn.pixels import to_uint8
from vbiopsy.packs.pack import load_pack

TILE_GFLOP = 120.4
REFERENCE_GFLOP = 2 * 512 * 512 * 9 * 64 * 64 / 1e9
WINDOW_PX = 224
MOSAIC_TILES = 16


def median_seconds(jobs: dict[str, Callable[[], object]], rounds: int, clock: Callable[[], float]) -> dict[str, float]:
    """The jobs take turns, so that a change in the machine's load falls on all alike. One round warms up."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(1 + rounds):
        for name, job in jobs.items():
            start = clock()
            job()
            seconds[name].append(clock() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def relative_error(found: torch.Tensor, expected: torch.Tensor) -> str:
    return f"{((found - expected).norm() / expected.norm()).item():.1e}"


def main(device: str = "cpu", rounds: int = 5, batch: int = 2, cpu_time: bool = False) -> None:
    place = pick_device(device)
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    generator = Generator(feature_dim=768, resolution=512).requires_grad_(False).to(place)
    for layer in generator.to_rgb:  # As after training, the image then lies in about [-1, 1].
        layer.weight *= 0.1
    features, probe = torch.randn(batch, 768, device=place), torch.randn(3, WINDOW_PX, WINDOW_PX, device=place)
    maps, filters = (
        torch.randn(shape, device=place).to(memory_format=torch.channels_last)
        for shape in ((1, 512, 64, 64), (512, 512, 3, 3))
    )
    half = half_precision(place)
    # Gradients go through bfloat16 on a GPU too, as in the encoder's training.
    precisions = {"float32": (torch.float32, torch.float32)}
    if half != torch.float32:
        precisions["16-bit"] = half, torch.bfloat16

    def draw(precision: torch.dtype, window_px: int = 512) -> torch.Tensor:
        generator.precision = precision
        return generator(features[:1], window_px)

    def gradient(precision: torch.dtype, window_px: int) -> torch.Tensor:
        generator.precision, z = precision, features.clone().requires_grad_()
        return torch.autograd.grad((central(generator(z, window_px), WINDOW_PX) * probe).sum(), z)[0]

    def clock() -> float:
        if place.type == "cuda":
            torch.cuda.synchronize()
        return time.process_time() if cpu_time else time.perf_counter()

    pack = load_pack("pancancer", place)
    vectors = pack.generator.feature_mean + pack.generator.feature_scale * torch.randn(MOSAIC_TILES, 768, device=place)
    with FlopCounterMode(display=False) as counter:
        pack.generator(vectors[:1])  # The pack itself draws by steps that torch cannot count.
    vectors = vectors.cpu().numpy()
    bundled_gflop = counter.get_flop_counts()["Global"][torch.ops.aten.convolution] / 1e9

    jobs: dict[str, Callable[[], object]] = {
        "together": lambda: pack.reconstruct(vectors, together=True),
        "one by one": lambda: pack.reconstruct(vectors),
        "reference": lambda: [torch.conv2d(maps, filters, padding=1).shape for _ in range(4)],
        "whole": lambda: gradient(torch.float32, 512),
    }
    for name, (drawing, training) in precisions.items():
        jobs[f"tile {name}"] = lambda precision=drawing: draw(precision)
        jobs[f"window {name}"] = lambda precision=training: gradient(precision, WINDOW_PX)
    seconds = median_seconds(jobs, rounds, clock)

    floor = seconds["reference"] / 4 * TILE_GFLOP / REFERENCE_GFLOP
    tile, slope = draw(torch.float32), gradient(torch.float32, 512)
    print(f"{place}, {torch.get_num_threads()} threads, 16-bit type {half}; floor {floor:.3f} s a tile")
    for how in "together", "one by one":
        tile_s = seconds[how] / MOSAIC_TILES
        ratio = tile_s / (floor * bundled_gflop / TILE_GFLOP)
        print(f"pancancer, {bundled_gflop:.1f} GFLOP, {how}: {tile_s:.3f} s a tile, {ratio:.2f} times its floor")
    print(f"forward and backward, whole tile, float32: {seconds['whole'] / batch:.3f} s a tile (batch of {batch})")
    for name, (drawing, training) in precisions.items():
        drawn, tile_s, window_s = draw(drawing), seconds[f"tile {name}"], seconds[f"window {name}"]
        levels = abs(to_uint8(drawn).astype(int) - to_uint8(tile))
        print(
            f"{name}: a tile takes {tile_s:.3f} s, {tile_s / floor:.2f} times the floor; "
            f"error {relative_error(drawn, tile)}, in 8-bit levels {levels.mean():.2f} (at most {levels.max()})"
        )
        print(
            f"{name}: forward and backward in the window is {seconds['whole'] / window_s:.1f} times faster; "
            f"error of the values {relative_error(draw(drawing, WINDOW_PX), central(tile, WINDOW_PX))}, "
            f"of the gradient {relative_error(gradient(training, WINDOW_PX), slope)}"
        )


if __name__ == "__main__":
    typer.run(main)
