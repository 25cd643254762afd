"""The plainest parts of a payload: varints, read with every bound checked."""

from peerd.errors import BadMessageError

_LONGEST_VARINT = 10


def pack_numbers(*numbers: int) -> bytes:
    """A handful of varints: seven bits a byte, lowest first."""
    packed = bytearray()
    for number in numbers:
        while number > 0x7F:
            packed.append(number & 0x7F | 0x80)
            number >>= 7
        packed.append(number)
    return bytes(packed)


class Reader:
    """Reads a peer's payload from the front. Whatever is wrong with it raises `BadMessageError`."""

    def __init__(self, payload: bytes) -> None:
        self.payload = payload
        self.at = 0

    @property
    def left(self) -> int:
        return len(self.payload) - self.at

    def take(self, size: int) -> bytes:
        if size > self.left:
            raise BadMessageError("it ends too early")
        self.at += size
        return self.payload[self.at - size : self.at]

    def number(self, maximum: int = 2**64 - 1) -> int:
        number = 0
        for position in range(_LONGEST_VARINT):
            byte = self.take(1)[0]
            number |= (byte & 0x7F) << 7 * position
            if byte < 0x80 and number <= maximum:
                return number
            if byte < 0x80:
                break
        raise BadMessageError("a number is out of range")

    def finish(self) -> None:
        if self.left:
            raise BadMessageError("it has bytes past its end")
