"""Certificates for tests of TLS, made with the `openssl` program."""
import os
import ssl
import subprocess


def make_certificate(folder, name, host="localhost", password=None):
    """Gives the path of one file that holds a new key, and a certificate for the host that the key has signed."""
    path = os.path.join(folder, name + ".pem")
    protection = ["-passout", "pass:" + password] if password else ["-noenc"]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-days", "2",
                    "-subj", "/CN=" + name, "-addext", "subjectAltName=DNS:" + host, "-keyout", path, "-out", path,
                    *protection], check=True, capture_output=True)
    return path


def server_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


def client_context(trusted):
    return ssl.create_default_context(cafile=trusted)
