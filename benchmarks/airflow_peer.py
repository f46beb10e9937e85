"""Airflow with the LocalExecutor on PostgreSQL. It has no durable steps within a task, so it runs chains alone."""

import secrets
import time
import uuid
from datetime import datetime

from client import Endpoint, RefusedError
from contenders import Contender, peers_folder
from postgres import Postgres
from processes import free_ports

DAGS = """
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain

for length in (1, {hops}):
    with DAG(f"chain{{length}}"):
        chain(*(BashOperator(task_id=f"t{{i}}", bash_command="true") for i in range(length)))
"""


class Airflow(Contender):
    name = "Airflow"
    runs_agents = False

    def start(self) -> None:
        (self.folder / "dags").mkdir()
        (self.folder / "dags/chains.py").write_text(DAGS.format(hops=self.hops))
        self.postgres = Postgres(self.processes)
        [port] = free_ports(1)
        settings = {
            "API__BASE_URL": f"http://127.0.0.1:{port}",
            "API__HOST": "127.0.0.1",
            "API__PORT": str(port),
            "API_AUTH__JWT_SECRET": secrets.token_hex(64),
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
            "CORE__LOAD_EXAMPLES": "False",
            "CORE__PARALLELISM": "4",  # It keeps a process for each, 32 by default.
            "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "True",
            "DATABASE__SQL_ALCHEMY_CONN": self.postgres.url.replace(":", "+psycopg2:", 1),
        }
        environment = {f"AIRFLOW__{name}": value for name, value in settings.items()}
        environment |= {"AIRFLOW_HOME": str(self.folder), "SCARF_ANALYTICS": "false"}
        airflow = peers_folder() / "airflow/bin/airflow"
        self.processes.run("migrate", [airflow, "db", "migrate"], environment)
        for words in (["api-server"], ["dag-processor"], ["scheduler", "--skip-serve-logs"]):
            self.processes.start(words[0], [airflow, *words], environment)
        token = self.processes.until(lambda: Endpoint(port).get("/auth/token"), every=0.1)["access_token"]
        self.endpoint = Endpoint(port, token)
        self.processes.until(lambda: self.endpoint.get("/api/v2/dags/chain1"), every=0.1)

    def run_chain(self, hops: int) -> float:
        """By its own clock, so that it need not be asked often."""
        runs, name = f"/api/v2/dags/chain{hops}/dagRuns", str(uuid.uuid4())
        began = time.time()
        run = self.endpoint.post(runs, {"dag_run_id": name, "logical_date": None})
        while run["state"] in ("queued", "running"):
            time.sleep(0.5)
            run = self.endpoint.get(f"{runs}/{name}")
        if run["state"] != "success":
            raise RefusedError(f"Airflow's run did not succeed: {run}")
        return datetime.fromisoformat(run["end_date"]).timestamp() - began

    def stored_bytes(self) -> int:
        return self.postgres.size()
