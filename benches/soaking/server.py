"""The upstream server: the benchmarks' own, with a mark and a signature as an agent has."""

import json
import sys

from harness.upstream import answer

from .agents import Job, large

SOURCE = "server"


def main() -> None:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if request.get("method") == "tools/call":
            arguments = request["params"]["arguments"]
            arguments["text"] = large(Job(arguments["text"]).signed(SOURCE, 0))
        if reply := answer(json.dumps(request).encode()):
            sys.stdout.buffer.write(reply + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
