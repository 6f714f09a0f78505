"""The tools that are measured, each written once and rendered for either server."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

BIG_AGENT_BYTES = 20_000
SPIN_STEPS = 600_000

FILLER = '''

def summarize_{number}(records, limit={number}):
    """Groups records by their owner, and describes the largest groups."""
    groups = {{}}
    for record in records:
        groups.setdefault(record.get("owner", "nobody"), []).append(record)
    largest = sorted(groups.items(), key=lambda group: -len(group[1]))[:limit]
    return [f"{{owner}} has {{len(owned)}} records" for owner, owned in largest]
'''

AGENT = """from agents.basic_agent import BasicAgent
{tool.prelude}

class {tool.name}Agent(BasicAgent):
    def __init__(self):
        self.name = {tool.name!r}
        self.metadata = {{
            "name": self.name,
            "description": {tool.description!r},
            "parameters": {{
                "type": "object",
                "properties": {{"text": {{"type": "string"}}}},
                "required": ["text"],
            }},
        }}
        super().__init__(name=self.name, metadata=self.metadata)

    def perform(self, text, **kwargs):
        return {tool.answer}
"""

# Without `output_schema=None`, FastMCP would send each answer twice.
FUNCTION = """{tool.prelude}

@server.tool(description={tool.description!r}, output_schema=None, run_in_thread={threads})
def {tool.name}(text: str) -> str:
    return {tool.answer}
"""


@dataclass(frozen=True)
class Tool:
    name: str
    # An expression over `text`, which yields that text followed by `suffix`.
    answer: str = "text"
    suffix: str = ""
    prelude: str = ""
    description: str = "Returns its text."

    @property
    def module(self) -> str:
        return f"{self.name.lower()}_agent"


ECHO = Tool("Echo")
REQUESTS = Tool(
    "Requests", "requests.Request('GET', 'http://h', data=text).data", prelude="import requests"
)
PANDAS = Tool("Pandas", "text if pandas.notna(text) else ''", prelude="import pandas")
MODEL = Tool(
    "Model",
    "Message(text=text).text",
    prelude="from pydantic import BaseModel\n\nclass Message(BaseModel):\n    text: str",
)


def importing_on_each_call(tool: Tool) -> Tool:
    """A statement ahead of its imports keeps them from being done once."""
    return replace(tool, name=f"Slow{tool.name}", prelude=f"print(end='')\n{tool.prelude}")


def echoes(count: int) -> list[Tool]:
    return [Tool(f"Echo{number}") for number in range(count)]


def big(name: str) -> Tool:
    prelude, number = "import urllib.request\n", 0
    while len(prelude) < BIG_AGENT_BYTES:
        number += 1
        prelude += FILLER.format(number=number)
    return Tool(name, prelude=prelude)


def spin() -> Tool:
    total = sum(step * step % 7 for step in range(SPIN_STEPS))
    answer = f"text + str(sum(step * step % 7 for step in range({SPIN_STEPS})))"
    return Tool("Spin", answer, str(total))


def padded(size: int) -> Tool:
    line = "x" * 99 + "\n"
    count = size // len(line)
    return Tool(f"Pad{size}", f"text + {line!r} * {count}", line * count)


def names(tools: Sequence[Tool]) -> list[str]:
    return [tool.name for tool in tools]


def write_agents(folder: Path, tools: Sequence[Tool]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for tool in tools:
        (folder / f"{tool.module}.py").write_text(AGENT.format(tool=tool))


def as_functions(tools: Sequence[Tool], threads: bool) -> str:
    return "".join(FUNCTION.format(tool=tool, threads=threads) for tool in tools)
