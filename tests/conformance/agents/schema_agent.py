"""A schema with the 2020-12 keywords that the suite expects to be listed unchanged."""

from agents.basic_agent import BasicAgent

TEXT = {"type": "string"}
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
    "properties": {"address": {"$ref": "#/$defs/address"}, "phone": TEXT, "email": TEXT},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"required": ["address"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}


class Contact(BasicAgent):
    def __init__(self) -> None:
        metadata = {"description": "Names the details that it was given.", "parameters": SCHEMA}
        super().__init__(name="json_schema_2020_12_tool", metadata=metadata)

    def perform(self, **details: object) -> str:
        return ", ".join(details)
