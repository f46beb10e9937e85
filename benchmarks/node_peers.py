"""Restate, DBOS and LangGraph. Their workflows are the programs in peers/."""

import platform
import sqlite3
from contextlib import closing

from client import Endpoint, RefusedError
from contenders import Contender, peers_folder
from postgres import Postgres
from processes import free_ports


class NodePeer(Contender):
    def start_program(self, name: str, **environment: str) -> int:
        """Returns the port that it listens on."""
        [port] = free_ports(1)
        environment |= {"PORT": str(port), "STUB_PORT": str(self.stub.port), "NODE_ENV": "production"}
        self.processes.start(name, [peers_folder() / "node/bin/node", peers_folder() / name], environment)
        self.processes.until(lambda: Endpoint(port).connect().close())
        return port


class Restate(NodePeer):
    """One node with one partition, which is its fastest on two cores."""

    name = "Restate"

    def start(self) -> None:
        fabric, admin, ingress = free_ports(3)
        settings = [
            'base-dir = "restate"',
            "disable-telemetry = true",
            'log-filter = "warn"',
            "default-num-partitions = 1",
            'listen-mode = "tcp"',
            'bind-ip = "127.0.0.1"',
            'advertised-host = "127.0.0.1"',
            f"bind-port = {fabric}",
        ]
        for section, port in (("admin", admin), ("ingress", ingress)):
            settings += [f"[{section}]", f'bind-address = "127.0.0.1:{port}"']
            settings += [f'advertised-address = "http://127.0.0.1:{port}/"']
        (self.folder / "restate.toml").write_text("\n".join(settings))
        processor = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
        package = peers_folder() / f"node_modules/@restatedev/restate-server-linux-{processor}"
        self.processes.start("server", [package / "bin/restate-server", "--config-file", "restate.toml"])
        service = {"uri": f"http://127.0.0.1:{self.start_program('restate.mjs', RESTATE_LOGGING='WARN')}"}
        self.processes.until(lambda: Endpoint(admin).post("/deployments", service), every=0.01)
        self.endpoint = Endpoint(ingress)
        self.processes.until(self.check_deployed, every=0.01)

    def check_deployed(self) -> None:
        if "chain" not in self.endpoint.get("/restate/health")["services"]:
            raise RefusedError("the ingress has not heard of the deployment")

    def stored_bytes(self) -> int:
        """With its write-ahead log, which it does not give up on request."""
        return sum(file.stat().st_size for file in (self.folder / "restate").rglob("*") if file.is_file())


class Dbos(NodePeer):
    name = "DBOS"

    def start(self) -> None:
        self.start_on(Postgres(self.processes))

    def start_on(self, server: Postgres) -> None:
        self.postgres = server
        self.endpoint = Endpoint(self.start_program("dbos.mjs", DATABASE_URL=self.postgres.url))

    def stored_bytes(self) -> int:
        return self.postgres.size()


class LangGraph(NodePeer):
    name = "LangGraph"

    def start(self) -> None:
        self.endpoint = Endpoint(self.start_program("langgraph.mjs", LANGSMITH_TRACING="false"))

    def stored_bytes(self) -> int:
        """The database's pages, without the write-ahead log."""
        with closing(sqlite3.connect(self.folder / "checkpoints.db")) as database:
            query = "select page_count * page_size from pragma_page_count, pragma_page_size"
            return int(database.execute(query).fetchone()[0])
