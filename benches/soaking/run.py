"""One run, from the gateway's start to its exit."""

import asyncio
import os
import platform
import random
import time
from pathlib import Path

from harness.messages import Failure
from harness.processes import cpu_milliseconds

from . import hosts
from .checks import PIONEERS, judge_run
from .client import Client
from .disturbances import Disturbance, Disturbances
from .evidence import Evidence, Holdings
from .gateway import Gateway, sleepers, until
from .kinds import MIX, Kind, Manner
from .ledger import Ledger
from .memory import Meter
from .namespaces import check_inside
from .site import Site
from .traffic import Traffic

# The whole run's bound, which is several times what it needs.
SECONDS = 600
SECONDS_A_CALL = 0.01
# Fork servers retire after an idle minute.
RETIREMENT_SECONDS = 120
SWEEP_SECONDS = 30


async def soak(binary: Path, calls: int, seed: int) -> Evidence:
    check_inside()
    bound = SECONDS + calls * SECONDS_A_CALL
    try:
        return await asyncio.wait_for(run(binary, calls, seed), bound)
    except asyncio.TimeoutError:
        raise Failure(f"the run did not end within {bound:.0f} s") from None


async def run(binary: Path, calls: int, seed: int) -> Evidence:
    site = Site(binary, calls)
    machine = f"{len(os.sched_getaffinity(0))} cores, Linux {platform.release()}"
    evidence = Evidence(f"{site.run('--version')}, seed {seed}; {machine}.", calls)
    mock_hosts = await hosts.serve(evidence)
    gateway, ledger = Gateway(site), Ledger(site, evidence)
    traffic = Traffic(ledger, await gateway.port(), seed)
    evidence.first = gateway.holdings()

    started, meter = time.monotonic(), Meter(evidence)
    own, whole = time.process_time(), cpu_milliseconds(os.getpid())
    await warm_up(traffic)
    await asyncio.gather(call_and_disturb(gateway, traffic, seed), watch(gateway, traffic, meter))
    evidence.seconds = time.monotonic() - started
    own, whole = time.process_time() - own, cpu_milliseconds(os.getpid()) - whole
    evidence.own_share = 1000 * own / whole

    await wind_down(gateway, site, evidence)
    for host in mock_hosts:
        host.close()
    ledger.close()
    judge_run(evidence)
    return evidence


async def warm_up(traffic: Traffic) -> None:
    """Undisturbed, so that even a short run has seen each kind work in each role and era."""
    clients = traffic.clients.values()
    await asyncio.gather(*(client.open() for client in clients))
    await asyncio.gather(*(traffic.call(client, Kind("Echo")) for client in clients))
    traffic.ledger.catch_up()
    await asyncio.gather(*(each_kind_once(traffic, it) for it in clients if it.caller in PIONEERS))


async def each_kind_once(traffic: Traffic, client: Client) -> None:
    for kind in (it for it in MIX if it.fits(client.caller)):
        call = await traffic.call(client, kind)
        delay = 0.05
        # A caller that gives up too soon has not given up on a running call.
        while kind.manner in (Manner.CANCELS, Manner.DROPS) and delay < SWEEP_SECONDS:
            traffic.ledger.read_marks()
            if call.marks:
                break
            call, delay = await traffic.call(client, kind, delay), delay * 2
        # The other era's client may hold the worker that has been used.
        for _ in range(2 if kind == Kind("Kept") else 0):
            await traffic.call(client, kind)


async def call_and_disturb(gateway: Gateway, traffic: Traffic, seed: int) -> None:
    evidence, clients = traffic.evidence, traffic.clients.values()

    async def disturb_then_stop() -> None:
        await asyncio.gather(
            until(lambda: evidence.sent >= evidence.planned_calls, float("inf")),
            *(
                repeat(disturb, period, evidence, random.Random(f"{seed} {disturb.__name__}"))
                for disturb, period in Disturbances(gateway, traffic).periods().items()
            ),
        )
        traffic.stopping = True

    await asyncio.gather(
        disturb_then_stop(),
        *(
            traffic.keep_calling(client, random.Random(f"{seed} {number}"))
            for number, client in enumerate(clients)
        ),
    )
    await asyncio.gather(*(client.close() for client in clients))
    traffic.approvers.close()


async def repeat(
    disturb: Disturbance, period: int, evidence: Evidence, chance: random.Random
) -> None:
    """At least once. Turns that a slow recovery has left behind are skipped."""
    period = min(period, evidence.planned_calls)
    for start in range(0, evidence.planned_calls - period + 1, period):
        if start and evidence.sent >= start + period:
            continue
        due = start + chance.randrange(period)
        while evidence.sent < due:
            await asyncio.sleep(0.1)
        await disturb(chance)


async def watch(gateway: Gateway, traffic: Traffic, meter: Meter) -> None:
    evidence, ledger = traffic.evidence, traffic.ledger
    while not traffic.stopping or len(evidence.tenths) < 10:
        ledger.catch_up()
        if (status := gateway.process.poll()) is not None:
            said = ledger.log_ending.decode(errors="replace")
            raise Failure(f"the gateway exited with {status}. Its log ends:\n{said}")
        now, peak = gateway.holdings(), evidence.peak
        meter.sample(now.megabytes)
        evidence.peak = Holdings(
            max(now.processes, peak.processes),
            max(now.descriptors, peak.descriptors),
            max(now.megabytes, peak.megabytes),
        )
        await asyncio.sleep(1)


async def wind_down(gateway: Gateway, site: Site, evidence: Evidence) -> None:
    # Retiring a fork server would end these too, and hide that their calls did not.
    await until(lambda: not sleepers(), SWEEP_SECONDS)
    evidence.sleepers = sleepers()
    # Their workers would otherwise stay for 15 minutes.
    site.remove_kept_agents()

    def is_at_rest() -> bool:
        now, first = gateway.holdings(), evidence.first
        return now.processes <= first.processes and now.descriptors <= first.descriptors

    await until(is_at_rest, RETIREMENT_SECONDS, pause=0.5)
    evidence.last = gateway.holdings()
    gateway.process.terminate()
    await until(lambda: gateway.process.poll() is not None)
    evidence.exit_status = gateway.process.returncode
