"""A FastMCP server behind its own OAuth provider, which takes a person's word for who they are."""

import socket

import anyio
import uvicorn
from fastmcp import FastMCP
from fastmcp.server.auth.auth import ClientRegistrationOptions, RevocationOptions
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from fastmcp.server.dependencies import get_access_token, get_http_request
from starlette.responses import JSONResponse

listener = socket.create_server(("127.0.0.1", 0))
base = f"http://127.0.0.1:{listener.getsockname()[1]}"
people = {}
refreshed = []


class Provider(InMemoryOAuthProvider):
    async def authorize(self, client, params):
        address = await super().authorize(client, params)
        people[[*self.auth_codes][-1]] = get_http_request().headers["x-person"]
        return address

    async def exchange_authorization_code(self, client, code):
        return issued(await super().exchange_authorization_code(client, code), people[code.code])

    async def exchange_refresh_token(self, client, old, scopes):
        refreshed.append(people[old.token])
        # Long enough for calls that are made together to meet here.
        await anyio.sleep(0.3)
        return issued(await super().exchange_refresh_token(client, old, scopes), people[old.token])


def issued(tokens, person):
    people[tokens.access_token] = people[tokens.refresh_token] = person
    return tokens


provider = Provider(
    base_url=base,
    client_registration_options=ClientRegistrationOptions(enabled=True),
    revocation_options=RevocationOptions(enabled=True),
)
server = FastMCP("tracker", auth=provider)


@server.tool
def whoami(text: str = "") -> str:
    return people[get_access_token().token]


@server.tool
def own_token() -> str:
    return get_access_token().token


@server.custom_route("/forget/{kind}", methods=["GET"])
async def forget(request):
    """Ends the `access_tokens` or the `refresh_tokens`, and says whose have been refreshed."""
    getattr(provider, request.path_params["kind"], {}).clear()
    return JSONResponse(refreshed)


print(f"listening on {base}/mcp", flush=True)
uvicorn.Server(uvicorn.Config(server.http_app(), timeout_graceful_shutdown=1)).run([listener])
