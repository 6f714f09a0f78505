"""Asks for an argument to be copied into a header, which the gateway does not offer."""

from agents.basic_agent import BasicAgent


class Region(BasicAgent):
    def __init__(self) -> None:
        region = {"type": "string", "x-mcp-header": "Region"}
        parameters = {"type": "object", "properties": {"region": region}}
        metadata = {"description": "Returns its region.", "parameters": parameters}
        super().__init__(name="region", metadata=metadata)

    def perform(self, region: str = "", **_: object) -> str:
        return region
