"""Models and tools over TLS, with a certificate made for the test."""

import ssl
import subprocess
from contextlib import contextmanager

from dags import refund_dag
from loopback import Server


@contextmanager
def tls_server(folder, name="IP:127.0.0.1"):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    files = ["-keyout", "key.pem", "-out", "cert.pem", "-addext", f"subjectAltName={name}"]
    subprocess.run([*make.split(), *files], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    with Server(context) as server:
        yield server


def test_an_untrusted_certificate_is_refused_until_it_is_trusted(perdure):
    with tls_server(perdure.folder) as server:
        status = perdure.run(refund_dag(server, retries=3), code=1)

        assert (status.error("settle")["type"], status.task("settle")["attempts"]) == (
            "ConfigurationError",
            1,
        )
        assert "certificate" in status.error("settle")["message"]
        assert server.requests == []

        status = perdure.json("retry", "r1", env={"SSL_CERT_FILE": str(perdure.folder / "cert.pem")})

        assert status.task("settle")["output"] == "Refunded."
        assert server.tool("issue_refund").count == 1


def test_a_trusted_certificate_for_another_host_is_refused_and_no_outcome_is_unknown(perdure):
    with tls_server(perdure.folder, "DNS:another.invalid") as server:
        dag = {"tasks": {"pay": {"http": {"url": server.tool("pay").url, "body": {}}, "effect": "once"}}}

        status = perdure.run(dag, env={"SSL_CERT_FILE": str(perdure.folder / "cert.pem")}, code=1)

        assert status.error("pay")["type"] == "ConfigurationError"
        assert (status["interrupts"], server.requests) == ([], [])
