"""A PostgreSQL server of one's own, with the settings that it ships with: every commit is synced."""

import os
import pwd
import subprocess
from pathlib import Path
from typing import Any

from processes import Processes, free_ports


def postgres_program(name: str) -> Path:
    newest = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), key=lambda path: int(path.parts[-3]))
    return newest.with_name(name)


class Postgres:
    def __init__(self, processes: Processes) -> None:
        self.processes = processes
        data = processes.folder / "postgres"
        data.mkdir()
        owner: dict[str, Any] = {}
        if os.getuid() == 0:  # It refuses to run as root.
            account = pwd.getpwnam("postgres")
            owner = {"user": account.pw_uid, "group": account.pw_gid}
            os.chown(data, account.pw_uid, account.pw_gid)
            processes.folder.chmod(0o711)
        [port] = free_ports(1)
        self.url = f"postgresql://bench@127.0.0.1:{port}/postgres"
        setup = ["--pgdata", str(data), "--username", "bench", "--auth", "trust", "--encoding", "UTF8"]
        processes.run("initdb", [postgres_program("initdb"), *setup], **owner)
        place = ["-D", str(data), "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        processes.start("postgres", [postgres_program("postgres"), *place], **owner)
        processes.until(self.size)

    def size(self) -> int:
        """Of tables and indexes, without the write-ahead log."""
        query = ["--no-psqlrc", "-At", "-c", "select pg_database_size('postgres')", self.url]
        result = subprocess.run([postgres_program("psql"), *query], capture_output=True, check=False)
        if result.returncode != 0:
            raise ConnectionError(result.stderr.decode())
        return int(result.stdout)
