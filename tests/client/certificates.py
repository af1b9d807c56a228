"""Certificates as older clusters have them, without key identifiers."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Certificate:
    def __init__(self, name, issuer=None, *, authority=False, group=None, seconds=3600):
        self._key = ec.generate_private_key(ec.SECP256R1())
        parts = {x509.NameOID.COMMON_NAME: name, x509.NameOID.ORGANIZATION_NAME: group}
        self._name = x509.Name([x509.NameAttribute(kind, value) for kind, value in parts.items() if value])
        signer, now = issuer or self, datetime.now(UTC)
        hosts = [x509.DNSName("api.test"), x509.IPAddress(ip_address("127.0.0.1"))]
        certificate = (
            x509.CertificateBuilder(signer._name, self._name, self._key.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(seconds=seconds))
            .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
            .add_extension(x509.BasicConstraints(ca=authority or not issuer, path_length=None), critical=True)
            .sign(signer._key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        self.pem = certificate.public_bytes(pem).decode()
        self.key = self._key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()

    def write(self, path):
        """The certificate and its key in one file, which is replaced in one step."""
        draft = path.with_suffix(".draft")
        draft.write_text(self.pem + self.key)
        draft.replace(path)
        return str(path)
