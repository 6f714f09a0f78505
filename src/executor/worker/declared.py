"""A tool as a scan reports it."""

from typing import TypedDict

# An entry is the name of a class, or this and a key of the module's table.
TABLE_PREFIX = "TOOLS."


class Tool(TypedDict):
    entry: str
    name: object
    description: object
    parameters: object
    read_only: bool
    context: str | None
