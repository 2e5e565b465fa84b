"""Where PyTorch runs, and in what precision."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import torch

from akv.errors import AkvError
from akv.nn.batching import in_batches, in_order
from akv.nn.gpus import describe_unused_gpu

SECONDS_PER_GIGABYTE, MOST_BATCH_SECONDS = 8, 256  # a batch then takes about a fifth of a card's memory


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _why_no_gpu() -> str | None:
    """None if a kernel runs. A build that is too old or too new for the card sees it, and fails only then."""
    if not torch.backends.cuda.is_built():
        return "it is a build for the CPU alone"
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 8, 8, 8, device="cuda")
            torch.nn.functional.conv2d(ones, ones).item()
    except RuntimeError as error:
        return str(error).splitlines()[0].rstrip(".")
    return None


def _use_gpu(device: str) -> bool:
    if device == "cpu":
        return False
    if (reason := _why_no_gpu()) is None:
        return True
    problem = f"PyTorch {torch.__version__} cannot use a GPU: {reason}"
    if advice := describe_unused_gpu():
        if "out of memory" in reason or "busy" in reason:
            advice = "Choose a free card with CUDA_VISIBLE_DEVICES"
        raise AkvError(f"{problem}. {advice}, or pass --device cpu")
    if device == "cuda":
        raise AkvError(f"--device cuda was asked for, but {problem}")
    return False


@cache
def _gpu_thread() -> ThreadPoolExecutor:
    """One for the life of the process, because cuDNN keeps its plans with the thread that made them."""
    return ThreadPoolExecutor(1)


@dataclass(frozen=True)
class Compute:
    device: torch.device
    bf16: bool
    batch_seconds: float = 0  # of audio, padding included; with 0, each clip runs alone

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> Compute:
        gpu = _use_gpu(device)
        # Emulated bf16 is slower than fp32, so only native support counts.
        native = torch.cuda.is_bf16_supported(False) if gpu else torch.cpu._is_avx512_bf16_supported()
        bf16 = precision == "bf16" or (precision == "auto" and native)
        if not gpu:
            return cls(torch.device("cpu"), bf16)
        if not bf16:  # by default, cuDNN would round fp32 to TF32's ten bits
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        gigabytes = torch.cuda.get_device_properties().total_memory / 2**30
        return cls(torch.device("cuda"), bf16, min(SECONDS_PER_GIGABYTE * round(gigabytes), MOST_BATCH_SECONDS))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bf16 else torch.float32

    def each[Item, Result](self, function: Callable[[Item], Result], clips: Iterable[Item]) -> Iterator[Result]:
        """Clips side by side, one thread each. Split across threads, a clip's rounding would depend on their number."""
        threads = torch.get_num_threads()
        if threads == 1 or self.device.type != "cpu":
            yield from map(function, clips)
            return
        with one_thread(), ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield from in_order(pool, function, clips, ahead=2 * threads)

    def batched[Item, Result](
        self,
        function: Callable[[list[Item]], Sequence[Result]],
        clips: Iterable[Item],
        seconds: Callable[[Item], float],
    ) -> Iterator[Result]:
        """Results in the clips' order. While one batch runs, the caller's thread reads the next and uses the last."""
        batches = in_batches(clips, seconds, self.batch_seconds)
        done = in_order(_gpu_thread(), function, batches, 2) if self.batch_seconds else self.each(function, batches)
        for results in done:
            yield from results

    def place(self, network: torch.nn.Module) -> torch.nn.Module:
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def wants_int8(compute: Compute, precision: str) -> bool:
    """Whether a large transformer should be quantised: on an x86 processor that has nothing faster than fp32."""
    is_x86 = compute.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and not compute.bf16 and precision != "fp32"
