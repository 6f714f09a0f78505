"""Ways to load a server, and to let several take turns."""

import selectors
import statistics
import time
from collections.abc import Callable, Collection, Sequence

from .channels import PATIENCE_SECONDS, Channel
from .messages import Failure, Incomplete, Requests, listing

SPACING_SECONDS = 0.01
# Lets the work that follows a reply finish before the next contender is timed.
SETTLE_SECONDS = 0.05
RELIST_SECONDS = 0.05

Turn = Callable[[], list[float]]


def interleave(turns: Sequence[Turn], rounds: int) -> list[list[float]]:
    """Each contender's samples. The first round only warms up, and the order alternates."""
    samples: list[list[float]] = [[] for _ in turns]
    order = list(zip(turns, samples, strict=True))
    for number in range(rounds + 1):
        for turn, kept in order:
            time.sleep(SETTLE_SECONDS)
            taken = turn()
            if number:
                kept += taken
        order.reverse()
    return samples


def medians(turns: Sequence[Turn], rounds: int) -> list[float]:
    return [statistics.median(samples) for samples in interleave(turns, rounds)]


def percentile(samples: Sequence[float], rank: int) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[rank - 1]


def milliseconds_since(started: float) -> float:
    return (time.perf_counter() - started) * 1000


def until_listed(channel: Channel, names: Collection[str], started: float) -> float:
    """Milliseconds from `started` to a complete tool list, asking again after a partial one."""
    request = listing(names)
    while True:
        try:
            return milliseconds_since(started) + channel.ask(request)
        except Incomplete:
            if time.perf_counter() - started > PATIENCE_SECONDS:
                raise
            time.sleep(RELIST_SECONDS)


def latencies(channel: Channel, requests: Requests, count: int, pause: float = 0) -> list[float]:
    samples = []
    for _ in range(count):
        samples.append(channel.ask(requests()))
        if pause:
            time.sleep(pause)
    return samples


def throughput(channels: Sequence[Channel], requests: Requests, seconds: float) -> float:
    """Answers a second, with one request in flight on each channel."""
    in_flight = {channel: requests() for channel in channels}
    answered = 0
    with selectors.DefaultSelector() as selector:
        started = time.perf_counter()
        for channel, request in in_flight.items():
            selector.register(channel.descriptor, selectors.EVENT_READ, channel)
            channel.send(request)
        while in_flight:
            ready = selector.select(PATIENCE_SECONDS)
            if not ready:
                raise Failure(f"no answer in {PATIENCE_SECONDS} s")
            for key, _ in ready:
                channel = key.data
                if (reply := channel.read()) is None:
                    continue
                in_flight.pop(channel).check(reply)
                answered += 1
                if time.perf_counter() - started < seconds:
                    in_flight[channel] = requests()
                    channel.send(in_flight[channel])
        return answered / (time.perf_counter() - started)
