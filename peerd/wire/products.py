"""The product table of a roll-up, as it travels beside its question."""

import zlib

from peerd.errors import BadMessageError, LimitError
from peerd.limits import MAX_PRODUCT_TABLE_BYTES
from peerd.mining.roll_up import RollUp, RollUpSummary
from peerd.packing.messages import parse, serialize
from peerd.wire.v1 import common_pb2


def pack_products(roll_up: RollUp) -> bytes:
    plain = serialize(roll_up, common_pb2.RollUp)
    if len(plain) > MAX_PRODUCT_TABLE_BYTES:
        raise LimitError(
            f"the product table's items and categories take {len(plain):,} bytes, and a question carries at most "
            f"{MAX_PRODUCT_TABLE_BYTES:,}. Leave out products that no site has, or pass it to `peerd ingest` instead."
        )
    return zlib.compress(plain)


def unpack_products(packed: bytes, expected: RollUpSummary | None) -> RollUp:
    stream = zlib.decompressobj()
    try:
        plain = stream.decompress(packed, MAX_PRODUCT_TABLE_BYTES + 1)
    except zlib.error:
        raise BadMessageError("its product table does not decode") from None
    if not stream.eof:
        raise BadMessageError("its product table is cut short or too large")
    roll_up = parse(plain, common_pb2.RollUp, RollUp)
    roll_up.check()
    if roll_up.summary != expected:
        raise BadMessageError("its product table is not the one that the question names")
    return roll_up
