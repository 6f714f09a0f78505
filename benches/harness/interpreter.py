"""The slow way to isolate a call: a new interpreter that imports the agent and runs it."""

import shutil
import subprocess
import time

from .bench import REPOSITORY, Bench, environment
from .messages import Failure, ids
from .timing import milliseconds_since
from .tools import Tool, write_agents


class NewInterpreter:
    def __init__(self, bench: Bench, tool: Tool) -> None:
        self.tool = tool
        self.folder = bench.new_folder()
        self.environment = environment(self.folder)
        write_agents(self.folder / "agents", [tool])
        shutil.copy(REPOSITORY / "src/executor/worker/basic_agent.py", self.folder / "agents")
        program = (
            f"from agents.{tool.module} import {tool.name}Agent as Agent\n"
            "print(Agent().perform(text=input()), end='')"
        )
        self.command = [str(bench.python), "-c", program]

    def time_call(self) -> float:
        text = f"call {next(ids)}"
        started = time.perf_counter()
        answer = subprocess.check_output(
            self.command, input=text, text=True, cwd=self.folder, env=self.environment
        )
        elapsed = milliseconds_since(started)
        if answer != text + self.tool.suffix:
            raise Failure(f"a new interpreter answered {text!r} with {answer[:500]!r}")
        return elapsed
