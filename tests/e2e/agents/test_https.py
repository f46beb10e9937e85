"""Models and tools over TLS, with a certificate made for the test."""

from dags import refund_dag
from loopback import tls_server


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
