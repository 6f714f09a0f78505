"""The mix of calls, from one client of each era for each tenant."""

import asyncio
import random

from .client import Client
from .evidence import Call, Evidence, Manner
from .site import SERVER_TOOL, TENANTS, WITH_SERVER, Site

# Of every 1,000 calls.
MIX = {
    ("Echo", Manner.WAITS): 810,
    ("Edited", Manner.WAITS): 50,
    (SERVER_TOOL, Manner.WAITS): 50,
    ("Fail", Manner.WAITS): 10,
    ("Crash", Manner.WAITS): 10,
    ("Hang", Manner.WAITS): 10,
    ("Fork", Manner.WAITS): 10,
    ("Stdout", Manner.WAITS): 5,
    ("Stderr", Manner.WAITS): 5,
    ("Result", Manner.WAITS): 5,
    ("Nap", Manner.CANCELS): 15,
    ("Echo", Manner.DROPS): 12,
    ("Result", Manner.DROPS): 3,
    ("Echo", Manner.BREAKS_OFF): 5,
}
LONGEST_DELAY_SECONDS = 0.4
# Refusals are quick, and would otherwise use up the run's calls.
PAUSE_AFTER_ERROR_SECONDS = 0.1


class Traffic:
    def __init__(self, site: Site, port: int, evidence: Evidence) -> None:
        self.site, self.evidence = site, evidence
        self.clients = [
            Client(port, tenant, site.tokens[tenant], modern)
            for tenant in TENANTS
            for modern in (True, False)
        ]
        # The config's edition that each tenant is known to have reached.
        self.applied = dict.fromkeys(TENANTS, 0)
        self.stopping = False

    async def keep_calling(self, client: Client, chance: random.Random) -> None:
        kinds, weights = list(MIX), list(MIX.values())
        while not self.stopping:
            ((tool, manner),) = chance.choices(kinds, weights)
            if tool == SERVER_TOOL and client.tenant not in WITH_SERVER:
                tool = "Echo"
            call = await self.call(client, tool, manner, chance.uniform(0, LONGEST_DELAY_SECONDS))
            if call.fault or any(is_error for is_error, _ in call.answers):
                await asyncio.sleep(PAUSE_AFTER_ERROR_SECONDS)

    async def call(
        self, client: Client, tool: str, manner: Manner = Manner.WAITS, delay: float = 0
    ) -> Call:
        tenant, calls = client.tenant, self.evidence.calls
        version, edition = self.site.versions[tenant], self.applied[tenant]
        call = Call(f"{tenant}-{len(calls)}", tenant, tool, manner, client.modern)
        calls.append(call)
        await client.make(call, delay)
        if tool == "Edited":
            call.versions = range(version, self.site.versions[tenant] + 1)
        call.editions = range(edition, self.site.editions[tenant] + 1)
        return call

    def client_of(self, tenant: str, modern: bool = True) -> Client:
        return next(it for it in self.clients if (it.tenant, it.modern) == (tenant, modern))
