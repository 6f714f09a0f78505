"""Changes the tool list as a user would: by saving a file in the served folder."""

import uuid
from pathlib import Path

from agents.basic_agent import BasicAgent

NEW_TOOL = '''
def added():
    """Was added while the gateway ran."""

TOOLS = {{"{name}": added}}
'''


class ToolChange(BasicAgent):
    def __init__(self) -> None:
        super().__init__(name="test_trigger_tool_change", metadata={"description": "Adds a tool."})

    def perform(self, **_: object) -> str:
        name = f"added_{uuid.uuid4().hex}"
        Path(__file__).with_name(f"{name}_tools.py").write_text(NEW_TOOL.format(name=name))
        return name
