"""Keep a GPU busy with work that is made of thousands of small kernels, as a training step at batch 1 is."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

WARM_UP_RUNS = 2


@cache
def _branch(main: torch.cuda.Stream, number: int) -> torch.cuda.Stream:
    """Graphs that replay at once must share no stream, as cuBLAS keeps one workspace for each."""
    return torch.cuda.Stream(main.device)


def side_by_side[Result](device: torch.device, branches: Sequence[Callable[[], Result]]) -> list[Result]:
    """On a GPU each branch, and later its gradient, runs on a stream of its own.

    Branches must share no weights, and their inputs must be kept until the gradients are complete.
    """
    if device.type != "cuda":
        return [branch() for branch in branches]
    main, results = torch.cuda.current_stream(device), []
    streams = [_branch(main, number) for number in range(len(branches))]
    for stream, branch in zip(streams, branches):
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            results.append(branch())
    for stream in streams:
        main.wait_stream(stream)
    return results


class Captured[Result]:
    """A function as a CUDA graph. It must be safe to repeat, and each call overwrites the last one's result."""

    def __init__(self, function: Callable[..., Result], examples: Sequence[Tensor]):
        self.inputs, self.graph = [example.clone() for example in examples], torch.cuda.CUDAGraph()
        stream, benchmark = torch.cuda.Stream(), torch.backends.cudnn.benchmark
        stream.wait_stream(torch.cuda.current_stream())
        torch.backends.cudnn.benchmark = True  # the shapes never change, so timing cuDNN's kernels once pays
        try:
            with torch.cuda.stream(stream):
                for _ in range(WARM_UP_RUNS):
                    function(*self.inputs)
            # Other threads, such as NCCL's watchdog, may go on calling CUDA meanwhile.
            with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
                self.result = function(*self.inputs)
        finally:
            torch.backends.cudnn.benchmark = benchmark

    def __call__(self, *inputs: Tensor) -> Result:
        for own, given in zip(self.inputs, inputs, strict=True):
            own.copy_(given)
        self.graph.replay()
        return self.result
