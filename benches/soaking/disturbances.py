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

from .evidence import Cause
from .gateway import DESCRIPTOR_LIMIT, PATIENCE_SECONDS, Gateway, until
from .site import SERVER_TOOL, TENANTS, WITH_SERVER
from .traffic import Traffic

OUTAGE_SECONDS = 1.5

Disturbance = Callable[[random.Random], Awaitable[None]]


class Disturbances:
    def __init__(self, gateway: Gateway, traffic: Traffic) -> None:
        self.gateway, self.traffic = gateway, traffic
        self.site, self.evidence = traffic.site, traffic.evidence
        self.editing_agent = {tenant: asyncio.Lock() for tenant in TENANTS}
        self.editing_config = asyncio.Lock()

    def periods(self) -> dict[Disturbance, int]:
        """The calls for each time that it happens."""
        return {
            self.edit_agent: 200,
            self.break_agent: 500,
            self.edit_config: 1000,
            self.break_config: 2000,
            self.kill_fork_server: 500,
            self.kill_keeper: 500,
            self.kill_upstream: 5000,
            self.fill_disk: 4000,
            self.exhaust_descriptors: 4000,
        }

    async def edit_agent(self, chance: random.Random) -> None:
        tenant = chance.choice(TENANTS)
        async with self.editing_agent[tenant]:
            await self.save_good_agent(tenant)

    async def break_agent(self, chance: random.Random) -> None:
        tenant = chance.choice(TENANTS)
        mistake = chance.choice(["def (", "raise SystemExit", "os._exit(3)", "import absent"])
        async with self.editing_agent[tenant]:
            with self.evidence.during(Cause.BROKEN_FILE, tenant, after=0):
                self.site.write_agent(tenant, "Edited", mistake=mistake)
                self.note("break_agent", await self.answers(tenant, "Edited", "Unknown tool"))
                await self.save_good_agent(tenant)

    async def save_good_agent(self, tenant: str) -> None:
        version = self.site.versions[tenant] = self.site.versions[tenant] + 1
        self.site.write_agent(tenant, "Edited", version)
        self.note("edit_agent", await self.answers(tenant, "Edited", rf" {version} \d+;"))

    async def edit_config(self, chance: random.Random) -> None:
        """A new variable gives the tenant a new fork server, and has all its files scanned."""
        tenant = chance.choice(TENANTS)
        async with self.editing_config:
            edition = self.site.editions[tenant] = self.site.editions[tenant] + 1
            with self.evidence.during(Cause.SERVER_DOWN, tenant):
                self.site.write_config()
                self.note("edit_config", await self.answers(tenant, "Echo", f" {edition};"))
            self.traffic.applied[tenant] = edition

    async def break_config(self, chance: random.Random) -> None:
        key = f"mistake{chance.getrandbits(32)}"
        async with self.editing_config:
            is_refused = self.gateway.watch_log(key)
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
                if owner and ("upstream.py" in read(child, "cmdline")) == is_upstream:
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
        filler = self.site.trail.with_name("filler")
        with self.evidence.during(Cause.FULL_DISK), filler.open("wb") as file:
            # The trail grows meanwhile, so a size that was free may no longer be.
            while free := shutil.disk_usage(filler).free:
                try:
                    os.posix_fallocate(file.fileno(), filler.stat().st_size, free // 2 + 1)
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
            self.note("fill_disk", await self.answers(chance.choice(TENANTS), "Echo", "audit log"))
            await asyncio.sleep(OUTAGE_SECONDS * chance.random())
            filler.unlink()

    async def exhaust_descriptors(self, chance: random.Random) -> None:
        """An edit and a killed keeper fall within it, since coping with either takes some."""
        is_exhausted = self.gateway.watch_log("Too many open files")
        with self.evidence.during(Cause.SERVER_DOWN):
            with self.evidence.during(Cause.NO_DESCRIPTORS):
                self.gateway.limit(int(len(self.gateway.descriptors()) * chance.uniform(0.2, 0.6)))
                self.note("exhaust_descriptors", await until(is_exhausted))
                meanwhile = asyncio.gather(self.edit_agent(chance), self.kill_keeper(chance))
                await asyncio.sleep(OUTAGE_SECONDS)
                self.gateway.limit(DESCRIPTOR_LIMIT)
            await asyncio.gather(meanwhile, *map(self.await_server, WITH_SERVER))

    async def await_server(self, tenant: str) -> None:
        self.note("restart_upstream", await self.answers(tenant, SERVER_TOOL, f"^{tenant}"))

    async def answers(self, tenant: str, tool: str, pattern: str) -> bool:
        """Calls until an answer matches."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            call = await self.traffic.call(self.traffic.client_of(tenant), tool)
            if any(re.search(pattern, text) for _, text in call.answers):
                return True
            await asyncio.sleep(0.1)
        return False

    def note(self, name: str, had_effect: bool) -> None:
        if had_effect:
            self.evidence.happened[name] += 1
        else:
            self.evidence.unrecovered.append(f"{name} did not end as it should")
