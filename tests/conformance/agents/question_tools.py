"""The tools with which the suite has a question asked."""

import json

import rappmcp


def outcome(answer: rappmcp.Answer) -> str:
    return f"Elicitation completed: action={answer.action}, content={json.dumps(answer)}"


def ask(message: str = "Who are you?") -> str:
    """Asks for a name and an address."""
    return outcome(rappmcp.ask(message, {"username": str, "email": str}))


def with_defaults() -> str:
    """Asks with a default for each type of field."""
    fields = {
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive"], "default": "active"},
        "verified": {"type": "boolean", "default": True},
    }
    return outcome(rappmcp.ask("Check these.", fields))


def with_choices() -> str:
    """Asks with each way to offer choices."""
    plain = {"type": "string", "enum": ["option1", "option2"]}
    titled = [{"const": "value1", "title": "One"}, {"const": "value2", "title": "Two"}]
    fields = {
        "untitledSingle": plain,
        "titledSingle": {"type": "string", "oneOf": titled},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        "untitledMulti": {"type": "array", "items": plain},
        "titledMulti": {"type": "array", "items": {"anyOf": titled}},
    }
    return outcome(rappmcp.ask("Choose.", fields))


TOOLS = {
    "test_elicitation": ask,
    "test_streaming_elicitation": ask,
    "test_elicitation_sep1034_defaults": with_defaults,
    "test_elicitation_sep1330_enums": with_choices,
}
