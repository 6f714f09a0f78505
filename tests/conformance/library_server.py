"""What the suite asks for and only a server behind a role can offer: on the official SDK."""

import json
import uuid

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.prompts import Prompt
from mcp.types import Completion, InputRequiredResult

PIXEL = bytes.fromhex("89504e470d0a1a0a")
server = MCPServer("library")


@server.resource("test://static-text", description="Text.")
def text():
    return "This is the content of the static text resource."


@server.resource("test://static-binary", description="Bytes.", mime_type="image/png")
def binary():
    return PIXEL


@server.resource("test://watched-resource", description="One to subscribe to.")
def watched():
    return "Watched."


@server.resource("test://template/{id}/data", mime_type="application/json")
def by_template(id: str):
    return json.dumps({"id": id, "templateTest": True, "data": f"Data for ID: {id}"})


@server.prompt(description="Has no arguments.")
def test_simple_prompt():
    return "This is a simple prompt for testing."


@server.prompt(description="Repeats its arguments.")
def test_prompt_with_arguments(arg1: str, arg2: str):
    return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"


@server.prompt(description="Holds a resource.")
def test_prompt_with_embedded_resource(resourceUri: str):
    resource = {"uri": resourceUri, "mimeType": "text/plain", "text": "Embedded."}
    return [{"role": "user", "content": {"type": "resource", "resource": resource}}, "Read it."]


@server.prompt(description="Holds an image.")
def test_prompt_with_image():
    image = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
    return [{"role": "user", "content": image}, "Look at it."]


@server.completion()
async def complete(_reference, argument, _context):
    return Completion(values=[f"{argument.value}ed"])


@server.tool(description="Adds a prompt.")
async def test_trigger_prompt_change(context: Context):
    server.add_prompt(
        Prompt.from_function(test_simple_prompt, uuid.uuid4().hex, description="New.")
    )
    await context.notify_prompts_changed()
    return "Added."


def asking(key, field, kind="string"):
    form = {"type": "object", "properties": {field: {"type": kind}}, "required": [field]}
    question = {"message": f"Give the {field}.", "requestedSchema": form}
    requests = {key: {"method": "elicitation/create", "params": question}}
    return InputRequiredResult.model_validate({"inputRequests": requests, "requestState": key})


def given(context, key):
    answer = (context.input_responses or {}).get(key)
    return answer and answer.content


@server.tool(description="Asks for a name.")
def test_input_required_result_elicitation(context: Context):
    answer = given(context, "user_name")
    return f"Hello, {answer['name']}!" if answer else asking("user_name", "name")


@server.tool("test_input_required_result_tampered_state", description="Asks with a state.")
@server.tool(description="Asks with a state.")
def test_input_required_result_request_state(context: Context):
    return "state-ok" if context.request_state == "confirm" else asking("confirm", "ok", "boolean")


@server.tool(description="Asks twice.")
def test_input_required_result_multi_round(context: Context):
    rounds = {None: asking("step1", "name"), "step1": asking("step2", "color"), "step2": "Done."}
    return rounds[context.request_state]


@server.prompt(description="Asks for its context.")
def test_input_required_result_prompt(context: Context):
    answer = given(context, "user_context")
    return answer["context"] if answer else asking("user_context", "context")


server.run()
