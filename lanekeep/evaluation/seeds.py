"""Seeds for the parts of a run. They are hashed, since with `seed + number` runs of nearby seeds share most parts."""

import hashlib

# Any drive that is scored can be had again with `--seed`, which takes up to 2**32. No such drive is collected on.
_SCORING = range(2**31, 2**32)
_LEARNING = range(2**33, 2**49)  # at most 15 digits, as in the name of a tape track


def _pick(seeds: range, *words: int | str) -> int:
    return seeds[int.from_bytes(hashlib.sha256(repr(words).encode()).digest()) % len(seeds)]


def learning_seed(seed: int, *part: int | str) -> int:
    """For one part of collecting or training, such as `learning_seed(seed, "round", 2)`."""
    return _pick(_LEARNING, seed, *part)


def scoring_seed(seed: int, *part: int | str) -> int:
    """For a scored drive that must not be the one that a user recorded with `seed`."""
    return _pick(_SCORING, seed, *part)


def leg_seed(seed: int, number: int) -> int:
    """For a leg, lap or start of a drive. Number 0 is the seed's own world.

    Odd and even seeds take turns, since that decides which way a tape track is driven.
    """
    return scoring_seed(seed, "leg", number) // 2 * 2 + (seed + number) % 2 if number else seed
