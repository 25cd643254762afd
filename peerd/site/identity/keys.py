"""Keys and self-signed certificates. No authority takes part: a certificate means only what a card says of it."""

import base64
import hashlib
import json
import secrets
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
)

# Allows for clocks that are behind.
_BACKDATING = timedelta(days=1)
_SIGNATURES_KEPT = 16384


def new_identity(host_name: str, valid_days: float) -> tuple[bytes, str]:
    """A private key and its certificate, both in PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    # TLS looks trusted certificates up by subject, so no two may share one.
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"peerd {secrets.token_hex(8)}")])
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _BACKDATING)
        .not_valid_after(now + timedelta(days=valid_days))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host_name)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private, certificate.public_bytes(Encoding.PEM).decode()


def canonical(certificate: str) -> str:
    """The certificate exactly as TLS reports a caller's. Raises ValueError if it is none."""
    return x509.load_pem_x509_certificate(certificate.encode()).public_bytes(Encoding.PEM).decode()


def validity(certificate: str) -> tuple[datetime, datetime]:
    loaded = x509.load_pem_x509_certificate(certificate.encode())
    return loaded.not_valid_before_utc, loaded.not_valid_after_utc


def belong_together(key: bytes, certificate: str) -> bool:
    try:
        public = load_pem_private_key(key, None).public_key()
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return False
    return public == x509.load_pem_x509_certificate(certificate.encode()).public_key()


def key_id(certificate: str) -> str:
    """The same for every certificate of one key."""
    public = _public(certificate).public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(public).hexdigest()


def sign(key: bytes, purpose: str, *parts: str) -> str:
    private = load_pem_private_key(key, None)
    assert isinstance(private, ec.EllipticCurvePrivateKey)
    return base64.b64encode(private.sign(_signed(purpose, parts), ec.ECDSA(hashes.SHA256()))).decode()


@lru_cache(_SIGNATURES_KEPT)
def has_signed(certificate: str, signature: str, purpose: str, *parts: str) -> bool:
    try:
        if not isinstance(public := _public(certificate), ec.EllipticCurvePublicKey):
            return False
        public.verify(base64.b64decode(signature, validate=True), _signed(purpose, parts), ec.ECDSA(hashes.SHA256()))
    except (ValueError, InvalidSignature):
        return False
    return True


def _signed(purpose: str, parts: tuple[str, ...]) -> bytes:
    """The key signs TLS handshakes too, and none of those begins like this."""
    return json.dumps(["peerd membership 1", purpose, *parts]).encode()


def _public(certificate: str) -> CertificatePublicKeyTypes:
    try:
        return x509.load_pem_x509_certificate(certificate.encode()).public_key()
    except (UnsupportedAlgorithm, x509.InvalidVersion) as error:
        raise ValueError(error) from None
