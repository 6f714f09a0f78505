"""What is done to the gateway during the traffic. Each waits to see its own effect."""

import asyncio
import errno
import os
import random
import re
import shutil
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from harness.processes import read

from .callers import CALLERS, GROUPS, TENANTS, WITH_SERVER, Caller
from .evidence import Cause, Check
from .gateway import DESCRIPTOR_LIMIT, PATIENCE_SECONDS, Gateway, until
from .kinds import SERVER_TOOL, Kind
from .traffic import Traffic

OUTAGE_SECONDS = 1.5

Disturbance = Callable[[random.Random], Awaitable[None]]


class Disturbances:
    def __init__(self, gateway: Gateway, traffic: Traffic) -> None:
        self.gateway, self.traffic = gateway, traffic
        self.site, self.evidence = traffic.site, traffic.evidence
        self.editing_agent = {caller: asyncio.Lock() for caller in GROUPS}
        self.editing_config = asyncio.Lock()

    def periods(self) -> dict[Disturbance, int]:
        """The calls for each time that it happens."""
        return {
            self.edit_agent: 500,
            self.break_agent: 2000,
            self.edit_config: 5000,
            self.break_config: 5000,
            self.kill_fork_server: 2000,
            self.kill_keeper: 2000,
            self.kill_upstream: 10_000,
            self.fill_disk: 20_000,
            self.exhaust_descriptors: 20_000,
        }

    async def edit_agent(self, chance: random.Random) -> None:
        caller = chance.choice(GROUPS)
        async with self.editing_agent[caller]:
            await self.save_good_agent(caller)

    async def break_agent(self, chance: random.Random) -> None:
        caller = chance.choice(GROUPS)
        mistake = chance.choice(["def (", "raise SystemExit", "os._exit(3)", "import absent"])
        async with self.editing_agent[caller]:
            with self.evidence.during(Cause.BROKEN_FILE, caller.tenant, after=0):
                self.site.write_agent(caller, "Edited", mistake=mistake)
                self.note("break_agent", await self.answers(caller, "Edited", "Unknown tool"))
                await self.save_good_agent(caller)

    async def save_good_agent(self, caller: Caller) -> None:
        version = self.site.versions[caller.group] = self.site.versions[caller.group] + 1
        self.site.write_agent(caller, "Edited", version)
        self.note("edit_agent", await self.answers(caller, "Edited", rf" {version} \d+ 1;"))

    async def edit_config(self, chance: random.Random) -> None:
        """A new variable gives the tenant new workers, and has all its files scanned."""
        tenant = chance.choice(TENANTS)
        async with self.editing_config:
            edition = self.site.editions[tenant] = self.site.editions[tenant] + 1
            with self.evidence.during(Cause.SERVER_DOWN, tenant):
                self.site.write_config()
                callers = [it for it in GROUPS if it.tenant == tenant]
                seen = [await self.answers(it, "Echo", f" {edition} 1;") for it in callers]
                self.note("edit_config", all(seen))
            self.traffic.applied[tenant] = edition

    async def break_config(self, chance: random.Random) -> None:
        key = f"mistake{chance.getrandbits(32)}"
        async with self.editing_config:
            is_refused = self.traffic.ledger.watch_log(key)
            self.site.write_config(mistake=f"{key} = true\n")
            self.note("break_config", await until(is_refused))
            self.site.write_config()

    async def kill_fork_server(self, chance: random.Random) -> None:
        await self.kill("kill_fork_server", chance)

    async def kill_keeper(self, chance: random.Random) -> None:
        await self.kill("kill_keeper", chance)

    async def kill_upstream(self, chance: random.Random) -> None:
        await self.kill("kill_upstream", chance)

    async def kill(self, name: str, chance: random.Random) -> None:
        is_upstream = name == "kill_upstream"
        victims = []

        def find_victims() -> bool:
            for keeper, child in self.gateway.keepers().items():
                owner = re.search(r"RAPPMCP_TENANT=(\w+)", read(child, "environ"))
                if owner and name in kills_of(read(child, "cmdline")):
                    victims.append((owner[1], keeper, child))
            return bool(victims)

        if not await until(find_victims):
            return self.note(name, False)
        tenant, keeper, child = chance.choice(sorted(victims))
        cause = Cause.SERVER_DOWN if is_upstream else Cause.KILL
        with self.evidence.during(cause, tenant):
            # It may have been retired just now.
            with suppress(ProcessLookupError):
                os.kill(keeper if name == "kill_keeper" else child, signal.SIGKILL)
            self.note(name, await until(lambda: not read(keeper, "stat") + read(child, "stat")))
            if is_upstream:
                await self.await_server(tenant)

    async def fill_disk(self, chance: random.Random) -> None:
        filler = self.site.filler
        with self.evidence.during(Cause.FULL_DISK), filler.open("wb") as file:
            # The trail grows meanwhile, so a size that was free may no longer be.
            while free := shutil.disk_usage(filler).free:
                try:
                    os.posix_fallocate(file.fileno(), filler.stat().st_size, free // 2 + 1)
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
            self.note("fill_disk", await self.answers(chance.choice(GROUPS), "Echo", "audit log"))
            await asyncio.sleep(OUTAGE_SECONDS * chance.random())
            filler.unlink()

    async def exhaust_descriptors(self, chance: random.Random) -> None:
        """An edit and a killed keeper fall within it, since coping with either takes some."""
        is_exhausted = self.traffic.ledger.watch_log("Too many open files")
        with self.evidence.during(Cause.SERVER_DOWN):
            with self.evidence.during(Cause.NO_DESCRIPTORS):
                limit = int(len(self.gateway.descriptors()) * chance.uniform(0.2, 0.6))
                self.gateway.limit(limit)
                # The numbers beneath the limit may be mostly free.
                while not await until(is_exhausted, OUTAGE_SECONDS) and limit:
                    self.gateway.limit(limit := limit // 2)
                self.note("exhaust_descriptors", is_exhausted())
                meanwhile = asyncio.gather(self.edit_agent(chance), self.kill_keeper(chance))
                await asyncio.sleep(OUTAGE_SECONDS)
                self.gateway.limit(DESCRIPTOR_LIMIT)
            await asyncio.gather(meanwhile, *map(self.await_server, WITH_SERVER))

    async def await_server(self, tenant: str) -> None:
        for caller in (it for it in CALLERS if it.tenant == tenant):
            self.note("restart_upstream", await self.answers(caller, SERVER_TOOL, f"^{tenant}"))

    async def answers(self, caller: Caller, tool: str, pattern: str) -> bool:
        """Calls until an answer matches."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            call = await self.traffic.call(self.traffic.clients[caller, True], Kind(tool))
            if any(re.search(pattern, text) for _, text in call.answers):
                return True
            await asyncio.sleep(0.1)
        return False

    def note(self, name: str, had_effect: bool) -> None:
        if had_effect:
            self.evidence.happened[name] += 1
        else:
            self.evidence.find(Check.DISTURBANCES, f"{name} did not end as it should")


def kills_of(command_line: str) -> tuple[str, ...]:
    """The disturbances that may be aimed at a keeper with this child."""
    if "soaking.server" in command_line:
        return ("kill_upstream",)
    is_fork_server = "python" in command_line.partition("\0")[0]
    return ("kill_keeper", "kill_fork_server") if is_fork_server else ("kill_keeper",)
