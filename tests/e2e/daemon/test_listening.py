"""`serve --listen` beyond loopback. The port is always taken, so nothing ever listens there."""

import socket


def test_tokens_cross_a_network_in_the_clear_only_on_request(perdure):
    (perdure.folder / "dags").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]

        def refusal(host, *flags):
            return perdure("serve", "--dags", "dags", "--listen", f"{host}:{port}", *flags, code=None).err

        assert "in the clear; add --tls-cert" in refusal("0.0.0.0")
        assert "cannot listen" in refusal("0.0.0.0", "--no-tls")
        assert "cannot listen" in refusal("localhost")
