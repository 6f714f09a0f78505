"""One run, from the gateway's start to its exit."""

import asyncio
import os
import platform
import random
import time
from collections.abc import Callable
from pathlib import Path

from harness.messages import Failure

from .disturbances import Disturbance, Disturbances
from .evidence import Evidence, Manner
from .gateway import Gateway, sleepers, until
from .site import WITH_SERVER, Site
from .traffic import MIX, Traffic

# The whole run's bound, which is some ten times what it needs.
SECONDS = 600
SECONDS_A_CALL = 0.05
# Fork servers retire after an idle minute.
RETIREMENT_SECONDS = 120
SWEEP_SECONDS = 30


async def soak(binary: Path, calls: int, seed: int) -> Evidence:
    bound = SECONDS + calls * SECONDS_A_CALL
    try:
        return await asyncio.wait_for(run(binary, calls, seed), bound)
    except asyncio.TimeoutError:
        raise Failure(f"the run did not end within {bound:.0f} s") from None


async def run(binary: Path, calls: int, seed: int) -> Evidence:
    site = Site(binary, calls)
    machine = f"{len(os.sched_getaffinity(0))} cores, Linux {platform.release()}"
    evidence = Evidence(f"{site.run('--version')}, seed {seed}; {machine}.")
    gateway = Gateway(site)
    traffic = Traffic(site, await gateway.port(), evidence)
    first = evidence.first = gateway.holdings()

    started = time.monotonic()
    await asyncio.gather(call_and_disturb(gateway, traffic, calls, seed), watch(gateway, traffic))
    evidence.seconds = time.monotonic() - started

    # Retiring a fork server would end these too, and hide that their calls did not.
    await until(lambda: not sleepers(), SWEEP_SECONDS)
    evidence.sleepers = sleepers()

    def is_at_rest() -> bool:
        now = gateway.holdings()
        return now.processes <= first.processes and now.descriptors <= first.descriptors

    await until(is_at_rest, RETIREMENT_SECONDS, pause=0.5)
    evidence.last = gateway.holdings()
    gateway.process.terminate()
    await until(lambda: gateway.process.poll() is not None)
    evidence.exit_status = gateway.process.returncode
    evidence.marks, evidence.trail = site.marks(), site.trail.read_bytes().splitlines()
    return evidence


async def call_and_disturb(gateway: Gateway, traffic: Traffic, calls: int, seed: int) -> None:
    def progress() -> int:
        return len(traffic.evidence.calls)

    clients = traffic.clients
    await asyncio.gather(*(client.open() for client in clients))
    await asyncio.gather(*(traffic.call(client, "Echo") for client in clients))
    await each_kind_once(traffic)
    calling = asyncio.gather(
        *(
            traffic.keep_calling(client, random.Random(f"{seed} {number}"))
            for number, client in enumerate(clients)
        )
    )
    await asyncio.gather(
        until(lambda: progress() >= calls, float("inf")),
        *(
            repeat(disturb, period, calls, progress, random.Random(f"{seed} {disturb.__name__}"))
            for disturb, period in Disturbances(gateway, traffic).periods().items()
        ),
    )
    traffic.stopping = True
    await calling
    await asyncio.gather(*(client.close() for client in clients))


async def each_kind_once(traffic: Traffic) -> None:
    """Undisturbed and in both eras, so that even a short run has seen each kind work."""
    for modern in (True, False):
        client = traffic.client_of(WITH_SERVER[0], modern)
        for tool, manner in MIX:
            call = await traffic.call(client, tool, manner)
            delay = 0.05
            # A caller that gives up too soon has not given up on a running call.
            while manner in (Manner.CANCELS, Manner.DROPS) and delay < SWEEP_SECONDS:
                if (call.text, call.tenant) in traffic.site.marks():
                    break
                call, delay = await traffic.call(client, tool, manner, delay), delay * 2


async def repeat(
    disturb: Disturbance,
    period: int,
    calls: int,
    progress: Callable[[], int],
    chance: random.Random,
) -> None:
    """At least once. Turns that a slow recovery has left behind are skipped."""
    period = min(period, calls)
    for start in range(0, calls - period + 1, period):
        if start and progress() >= start + period:
            continue
        due = start + chance.randrange(period)
        while progress() < due:
            await asyncio.sleep(0.1)
        await disturb(chance)


async def watch(gateway: Gateway, traffic: Traffic) -> None:
    while not traffic.stopping:
        if (status := gateway.process.poll()) is not None:
            said = gateway.log.read_text(errors="replace")[-2000:]
            raise Failure(f"the gateway exited with {status}. Its log ends:\n{said}")
        traffic.evidence.samples.append((len(traffic.evidence.calls), gateway.holdings()))
        await asyncio.sleep(1)
