"""A token: whom to call, and a key that is good for joining and nothing else."""

import base64
import hashlib
import json
import zlib
from dataclasses import dataclass, field

from peerd.errors import InputError
from peerd.site.identity.cards import Card, CardRole

_PREFIX = "peerd1_"
_CHECKSUM_BYTES = 6
_MOST_BYTES = 1 << 16


@dataclass(frozen=True)
class Token:
    contact: Card
    guest: Card
    """The name and role on offer, with the certificate of `key`, which expires when the token does."""
    key: bytes = field(repr=False)
    invitation: str = ""
    """The statement's id. An analyst's invitation has none."""

    def text(self) -> str:
        guest = [self.guest.name, self.guest.role, self.guest.certificate]
        packed = zlib.compress(json.dumps([self.contact.table(), guest, self.key.decode(), self.invitation]).encode())
        return _encode(packed)

    @staticmethod
    def read(text: str) -> "Token":
        """Blanks are dropped, since mail breaks long lines. No error quotes the text, which is a secret."""
        text = "".join(text.split())
        if not text.startswith(_PREFIX):
            raise InputError(f"that is not a token. One begins with {_PREFIX}, and `peerd invite` prints it.")
        try:
            packed = base64.urlsafe_b64decode(text.removeprefix(_PREFIX) + "==")[:-_CHECKSUM_BYTES]
            if _encode(packed) != text:
                raise ValueError
            contact, guest, key, invitation = json.loads(zlib.decompressobj().decompress(packed, _MOST_BYTES))
            name, role, certificate = guest
            as_site = Card.of({"name": name, "role": "site", "certificate": certificate}, "the token")
            guest = Card(name, None, as_site.certificate, CardRole(role))
            return Token(Card.of(contact, "the token"), guest, key.encode(), str(invitation))
        except (ValueError, TypeError, AttributeError, RecursionError, zlib.error):
            raise InputError("the token has been altered or cut short. Copy all of it again.") from None


def _encode(packed: bytes) -> str:
    checksum = hashlib.sha256(packed).digest()[:_CHECKSUM_BYTES]
    return _PREFIX + base64.urlsafe_b64encode(packed + checksum).decode().rstrip("=")
