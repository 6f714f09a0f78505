"""Each tenant's approver at the admin API, who also tries to decide for other tenants."""

import asyncio
import json
import math
from typing import Any

from .callers import TENANTS
from .client import EXCHANGE_ERRORS
from .connections import Bearer
from .evidence import Call, Cause, Check, Evidence
from .kinds import Aim
from .site import Site

APPROVALS = "/admin/api/approvals"
POLL_SECONDS = 0.05
FOREIGN_DECISIONS = "Decisions by another tenant's approver that were turned away"


class Approvers:
    def __init__(self, site: Site, port: int, evidence: Evidence) -> None:
        self.evidence = evidence
        self.people = {tenant: Bearer(port, site.approver_token(tenant)) for tenant in TENANTS}

    def close(self) -> None:
        for person in self.people.values():
            person.keep(None)

    async def attend(self, call: Call) -> None:
        """Until the call has ended, since it may be refused before it waits."""
        tenant, is_decided = call.caller.tenant, False
        while call.ended == math.inf and not is_decided:
            await asyncio.sleep(POLL_SECONDS)
            try:
                for waiting in await self.waiting(tenant, call):
                    if waiting["arguments"] == call.arguments:
                        is_decided = await self.decide(call, waiting)
            except EXCHANGE_ERRORS as error:
                self.evidence.find(Check.APPROVALS, f"{call}: its approver got {error!r}")

    async def waiting(self, tenant: str, call: Call) -> list[Any]:
        head, (listed,) = await self.people[tenant].ask(f"GET {APPROVALS}")
        if not self.has_status(head, "200", call):
            return []
        for waiting in listed:
            caller = "{tenant}.{role}.{subject}-".format_map(waiting)
            if waiting["tenant"] != tenant or not waiting["arguments"]["text"].startswith(caller):
                self.evidence.find(Check.CROSSING, f"the approver of {tenant} got {waiting}")
        return list(listed)

    async def decide(self, call: Call, waiting: Any) -> bool:
        """A stranger goes first, and tries the opposite."""
        tenant, approve = call.caller.tenant, call.kind.aim is Aim.GRANTED
        others = [it for it in TENANTS if it != tenant]
        stranger = others[call.number % len(others)]
        line = f"POST {APPROVALS}/{waiting['id']}"
        await self.waiting(stranger, call)
        head, _ = await self.people[stranger].ask(line, decision(not approve, "a stranger"))
        if self.has_status(head, "404", call):
            self.evidence.counts[FOREIGN_DECISIONS] += 1
        # One that ran before this must not be excused by it.
        call.is_granted = approve and call.ended == math.inf
        head, _ = await self.people[tenant].ask(line, decision(approve, call.label))
        return self.has_status(head, "200", call)

    def has_status(self, head: dict[str, str], expected: str, call: Call) -> bool:
        status = head["status"]
        is_excused = status == "503" and self.evidence.met(call, Cause.NO_DESCRIPTORS)
        if status != expected and not is_excused:
            self.evidence.find(Check.APPROVALS, f"{call}: an approver got {status}, not {expected}")
        return status == expected


def decision(approve: bool, reason: str) -> bytes:
    body = {"approve": True} if approve else {"approve": False, "reason": reason}
    return json.dumps(body).encode()
