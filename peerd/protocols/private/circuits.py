"""Boolean circuits of logarithmic depth on a committee's shares. Numbers are bit-sliced, lowest plane first."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from peerd.kernels.arrays import U8
from peerd.protocols.private.committee import Circuit, Committee, Hop, product

_DIGIT_BITS = 4


class _Chain(NamedTuple):
    """Additive shares of whether each digit of a sum or a difference makes a carry, and of whether it passes one on."""

    generates: U8
    propagates: U8
    """Has no row for the lowest digit, which no carry reaches."""


def all_of(committee: Committee, rows: U8) -> Circuit[U8]:
    """The AND of the rows. Both are additive."""
    while half := len(rows) // 2:
        left, right = yield from committee.reshare(rows[:half], rows[half : 2 * half])
        rows = np.concatenate([product(left, right), rows[2 * half :]])
    conjunction: U8 = rows[0]
    return conjunction


def top_bits_of_differences(committee: Committee, planes: U8, widths: Sequence[int]) -> Circuit[U8]:
    """Additive shares of the top bit of a - r, with a row for each field. `planes` is a at A, and r at B and C.

    A shares between B and C how each digit of a compares with every value, and they pick the row for r's digit.
    """
    fields = np.split(planes, list(accumulate(widths))[:-1])
    digits = [_digits(field[:-1]) for field in fields]
    shape = sum(2 ** len(digit) - 1 for field in digits for digit in field), planes.shape[1]
    leader, _, third = committee.members
    if committee.role == 0:
        codes = np.concatenate([_thermometer(digit) for field in digits for digit in field])
        codes ^= committee.with_next.draw(*shape)
        yield Hop({third: codes})
        zeros = [np.zeros((len(field), shape[1]), np.uint8) for field in digits]
        chains = [_Chain(rows, rows[1:]) for rows in zeros]
    else:
        if committee.role == 1:
            yield Hop()
            codes = committee.with_previous.draw(*shape)
        else:
            codes = (yield Hop(awaits={leader: shape[0] * shape[1]}))[leader].reshape(shape)
        chains = _borrows(codes, digits, adds_constants=committee.role == 1)
    borrows = yield from _carries(committee, chains)
    return borrows if committee.role == 2 else borrows ^ np.stack([field[-1] for field in fields])


def top_bits_of_sums(committee: Committee, fields: Sequence[U8]) -> Circuit[U8]:
    """Additive shares of the top bit of each field's sum. A field is replicated, as [2, plane, term, byte]."""
    while third := fields[0].shape[2] // 3:
        # Carry-save addition turns three terms into two.
        terms = [np.split(field, [third, 2 * third, 3 * third], axis=2) for field in fields]
        products = yield from committee.reshare(*(product((x ^ z)[:, :-1], (y ^ z)[:, :-1]) for x, y, z, _ in terms))
        fields = []
        for (x, y, z, rest), differs in zip(terms, products, strict=True):
            carries = np.zeros_like(z)
            carries[:, 1:] = differs ^ z[:, :-1]
            fields.append(np.concatenate([x ^ y ^ z, carries, rest], axis=2))
    halves = [field[0, :, 0] ^ field[0, :, 1] for field in fields]
    chains = [
        _Chain(product(field[:, :-1, 0], field[:, :-1, 1]), half[1:-1])
        for field, half in zip(fields, halves, strict=True)
    ]
    tops = yield from _carries(committee, chains)
    tops ^= np.stack([half[-1] for half in halves])
    return tops


def _carries(committee: Committee, chains: list[_Chain]) -> Circuit[U8]:
    """The carry out of each chain. Each hop joins neighbouring digits, and reshares only what it multiplies."""
    while longer := [at for at, chain in enumerate(chains) if len(chain.generates) > 1]:
        factors = []
        for generates, propagates in (chains[at] for at in longer):
            paired = len(generates) // 2 * 2
            factors += [propagates[: paired - 1 : 2], generates[:paired:2], propagates[1 : paired - 1 : 2]]
        replicated = yield from committee.reshare(*factors)
        for index, at in enumerate(longer):
            high_propagates, low_generates, low_propagates = replicated[3 * index : 3 * index + 3]
            generates, propagates = chains[at]
            paired = len(generates) // 2 * 2
            chains[at] = _Chain(
                np.concatenate([generates[1::2] ^ product(high_propagates, low_generates), generates[paired:]]),
                np.concatenate([product(high_propagates[:, 1:], low_propagates), propagates[paired - 1 :]]),
            )
    return np.concatenate([chain.generates for chain in chains])


def _digits(planes: U8) -> list[U8]:
    """Digits of nearly equal widths, since the code of one doubles with each bit."""
    count = -(-len(planes) // _DIGIT_BITS)
    return [planes[low:high] for low, high in pairwise(len(planes) * digit // count for digit in range(count + 1))]


def _one_hot(digit: U8) -> U8:
    """Row v is set where the digit is v."""
    rows = np.empty((2 ** len(digit), digit.shape[1]), np.uint8)
    rows[0] = 255
    for bit, plane in enumerate(digit):
        without, having = rows[: 1 << bit], rows[1 << bit : 2 << bit]
        np.bitwise_and(without, plane, out=having)
        without ^= having
    return rows


def _thermometer(digit: U8) -> U8:
    """Row v is set where the digit is at most v. That of the highest value, which is all ones, is left out."""
    rows = _one_hot(digit)[:-1]
    for below, row in pairwise(rows):
        row ^= below
    return rows


def _borrows(codes: U8, digits: Sequence[Sequence[U8]], adds_constants: bool) -> list[_Chain]:
    """From shares of the codes of a's digits, and r's digits: shares of whether each of a's is less, or equal."""
    chains, start = [], 0
    for field in digits:
        less, equal = np.empty((2, len(field), codes.shape[1]), np.uint8)
        for at, digit in enumerate(field):
            chosen = _one_hot(digit)
            code, start = codes[start : start + len(chosen) - 1], start + len(chosen) - 1
            less[at] = np.bitwise_xor.reduce(code & chosen[1:])
            equal[at] = np.bitwise_xor.reduce(code & chosen[:-1]) ^ less[at]
            if adds_constants:
                equal[at] ^= chosen[-1]
        chains.append(_Chain(less, equal[1:]))
    return chains
