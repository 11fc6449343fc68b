"""Seeds, and the small generator that kernels draw from."""

from numbers import Integral

import numpy as np

from featsift.errors import InputError
from featsift.runtime.jit import kernel

RandomState = int | np.random.Generator | np.random.RandomState | None


def as_seed(random_state: RandomState) -> int:
    """A whole number that repeats the run. None draws a fresh one."""
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little")
    if not isinstance(random_state, Integral) or random_state < 0:
        raise InputError(f"The seed is {random_state!r}; give a whole number from 0 up.")
    return int(random_state)


def generator(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """An independent stream for each purpose and task, whatever order they run in."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index, *purpose.encode())))


def kernel_states(rng: np.random.Generator, count: int) -> np.ndarray:
    """`count` states for `draw_below`, one in each row."""
    return rng.integers(0, 2**64, (count, 1), dtype=np.uint64)


@kernel(_nrt=False)
def draw_below(state: np.ndarray, bound: int) -> int:
    """A uniform whole number under `bound` (at most 2**32), by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]


@kernel(_nrt=False)
def shuffle(state: np.ndarray, values: np.ndarray) -> None:
    """In place, by Fisher and Yates's method."""
    for last in range(len(values) - 1, 0, -1):
        other = draw_below(state, last + 1)
        values[last], values[other] = values[other], values[last]
