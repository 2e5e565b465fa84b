"""Group clips into batches, and keep the device working while the next ones are read."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

STEPS_AT_ONCE = 64


def in_batches[Item](items: Iterable[Item], size: Callable[[Item], float], limit: float) -> Iterator[list[Item]]:
    """Neighbours that fit in `limit` when all are padded to the largest. An item past the limit goes alone."""
    batch: list[Item] = []
    largest = 0.0
    for item in items:
        if batch and max(largest, size(item)) * (len(batch) + 1) > limit:
            yield batch
            batch, largest = [], 0.0
        batch.append(item)
        largest = max(largest, size(item))
    if batch:
        yield batch


def in_order[Item, Result](
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Like `pool.map`, which would read all the items into memory first."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


def bucket(length: int, least_step: int = 1) -> int:
    """Round up to one of eight lengths an octave. Each new shape costs a GPU's libraries a new plan."""
    step = max(least_step, 1 << max(length.bit_length() - 4, 0))
    return -(-length // step) * step


def stack_padded(clips: Sequence[np.ndarray], length: int, device: torch.device) -> Tensor:
    """Clips by `length` samples, with zeros after each, sent in one copy that the host does not wait for."""
    stacked = torch.empty(len(clips), length, pin_memory=device.type == "cuda")
    for row, clip in zip(stacked.numpy(), clips):
        row[: len(clip)], row[len(clip) :] = clip, 0
    return stacked.to(device, non_blocking=True)


def to_arrays(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    """Fetch them in one copy. They may differ in their first dimension."""
    joined = torch.cat(list(tensors))
    # From a GPU, this lands in pinned memory, which is several times faster to reach.
    fetched = joined.to("cpu", non_blocking=True)
    if joined.is_cuda:
        torch.cuda.current_stream(joined.device).synchronize()
    return np.split(fetched.numpy(), np.cumsum([len(tensor) for tensor in tensors[:-1]], dtype=int))


class StepBatches:
    """Each training step's batch, on the device. A thread draws them a block ahead, so no step waits for a disk."""

    def __init__(self, draw: Callable[[int], ArrayLike], steps: int, device: torch.device):
        self.draw, self.steps, self.device = draw, steps, device
        self.pool, self.held = ThreadPoolExecutor(1), range(0)
        self.coming: dict[int, Future[np.ndarray]] = {}

    def _block(self, start: int) -> np.ndarray:
        return np.array([self.draw(number) for number in range(start, min(start + STEPS_AT_ONCE, self.steps))])

    def __getitem__(self, number: int) -> Tensor:
        if number not in self.held:
            drawn = self.coming[number].result() if number in self.coming else self._block(number)
            self.block, self.held = torch.from_numpy(drawn).to(self.device), range(number, number + len(drawn))
            self.coming = {self.held.stop: self.pool.submit(self._block, self.held.stop)}
        return self.block[number - self.held.start]

    def close(self) -> None:
        self.pool.shutdown()
