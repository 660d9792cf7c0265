"""Genotype calls in PLINK's 2-bit codes: four samples a byte, and one row of bytes a variant."""

import numpy as np

from .._jit.compiler import inlined, kernel, signed
from .._jit.integer_lanes import count_bits
from .._typing import Array
from .integer_products import HEIGHT, add_four
from .products import MISSING

#: `bed_products` rounds a missing call's mean to a multiple of one over this.
SCALE = 128
_LOW_BITS = np.uint64(0x5555555555555555)
_LOW_BIT_OF_SHORTS = np.uint64(0x0001000100010001)


@inlined
def _dosages(codes: int) -> int:
    """The codes 11, 10, 00 and 01 become 0, 1, 2 and MISSING, in each pair of bits."""
    inverted = ~np.uint64(codes)
    return inverted ^ ((inverted >> np.uint64(1)) & _LOW_BITS)  # type: ignore[return-value]


@inlined
def _spread(byte: int, width: int) -> int:
    """The byte's four dosages, each at the bottom of its own `width` bits."""
    pairs, step = _dosages(byte) & np.uint64(255), np.uint64(width - 2)
    pairs |= pairs << (step + step)
    mask = 3 + (3 << width) + (3 << 2 * width) + (3 << 3 * width)
    return (pairs | pairs << step) & np.uint64(mask)  # type: ignore[return-value]


@kernel
def unpack(
    codes: Array, variants: Array, samples: Array, scratch: Array, out: Array, places: Array
) -> None:
    """out[places[k]] = the int8 dosages of variants[k], at `samples` or, if that is empty, all."""
    words = scratch.view(np.uint32)
    for k, variant in enumerate(variants):
        packed, target = codes[variant], out[places[k]]
        for i in range(packed.size):
            words[i] = _spread(packed[i], 8)
        for i in range(samples.size):
            target[i] = scratch[np.uint64(samples[i])]
        for i in range(0 if samples.size else min(target.size, scratch.size)):
            target[i] = scratch[i]


@kernel
def count_calls(codes: Array, variants: Array, masks: Array, words: Array, out: Array) -> None:
    """out[:, f, k] = how many samples in masks[f] have the dosage 1, 2 and MISSING at variants[k].

    A mask has the low bit of each of its samples set. `words` is scratch.
    """
    copy = words.view(np.uint8)
    for k, variant in enumerate(variants):
        packed = codes[variant]
        for i in range(packed.size):
            copy[i] = packed[i]
        for f in range(masks.shape[0]):
            mask, odd, high, both = masks[f], 0, 0, 0
            for i in range(words.size):
                dosages = _dosages(words[i])
                low_bits, high_bits = dosages & mask[i], (dosages >> np.uint64(1)) & mask[i]
                odd += count_bits(low_bits)
                high += count_bits(high_bits)
                both += count_bits(low_bits & high_bits)
            out[0, f, k], out[1, f, k], out[2, f, k] = odd - both, high - both, both


@kernel
def bed_products(
    codes: Array, variants: Array, fills: Array, vectors: Array, scratch: Array, out: Array
) -> None:
    """out[v, k] += (SCALE times the dosages of variants[k], or fills[k] if missing) . vectors[v]

    `scratch` has HEIGHT int16 entries for each of four variants.
    """
    words = scratch.view(np.uint64)
    for start in range(0, variants.size, 32):  # these variants share the cached part of `vectors`
        for top in range(0, 4 * codes.shape[1], HEIGHT):
            for first in range(start, min(start + 32, variants.size), 4):
                count = min(4, variants.size - first)
                for k in range(count):
                    packed, target = (
                        codes[variants[first + k]][top // 4 : (top + HEIGHT) // 4],
                        words[k],
                    )
                    swap = _LOW_BIT_OF_SHORTS * np.uint64(fills[first + k] ^ (MISSING * SCALE))
                    for i in range(packed.size):
                        shorts = _spread(packed[i], 16)
                        is_missing = shorts & (shorts >> np.uint64(1)) & _LOW_BIT_OF_SHORTS
                        mask = (is_missing << np.uint64(16)) - is_missing
                        target[i] = (shorts * np.uint64(SCALE)) ^ (mask & swap)
                size = signed(min(HEIGHT, vectors.shape[1] - top))
                left = scratch[0][:size], scratch[1][:size], scratch[2][:size], scratch[3][:size]
                add_four(left, vectors, top, out, first, count)
