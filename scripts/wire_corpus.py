"""Writes recorded provider responses as inputs of the fuzz target `provider`.

Usage: wire_corpus.py RECORDINGS_FOLDER CORPUS_FOLDER
"""

import json
import sys
from pathlib import Path


def main(recordings: Path, corpus: Path) -> None:
    for path in recordings.glob("*.json"):
        recording = json.loads(path.read_bytes())
        body = recording["body"]
        text = body if isinstance(body, str) else json.dumps(body, separators=(",", ":"))
        (corpus / path.stem).write_bytes(f"{recording['api']} {recording['status']}\n{text}".encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
