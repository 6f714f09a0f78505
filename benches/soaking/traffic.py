"""The mix of calls, from one client of each era for each caller."""

import asyncio
import itertools
import random

from .agents import FLOOD_BYTES, KEY_HOST
from .answers import is_right
from .approvers import Approvers
from .callers import CALLERS, ROLES, SHARED, SUBJECTS, TENANTS, Caller
from .client import Client
from .evidence import Call
from .kinds import FETCHERS, FOREIGN, MIX, OWN_TOOL, READERS, Aim, Kind
from .ledger import Ledger
from .site import HIDDEN_FILE, VISIBLE_FILE, worktree_of

LONGEST_DELAY_SECONDS = 0.4
# A disturbance's refusals are quick, and would otherwise use up the run's calls.
PAUSE_AFTER_ERROR_SECONDS = 0.2
# With its signature, the largest is just within `max_output`.
WHOLE_BYTES = 200_000, 1_048_000


class Traffic:
    def __init__(self, ledger: Ledger, port: int, seed: int) -> None:
        self.ledger, self.site, self.evidence = ledger, ledger.site, ledger.evidence
        tokens = {caller: self.site.caller_token(caller) for caller in CALLERS}
        self.clients = {
            (caller, modern): Client(port, caller, token, modern)
            for caller, token in tokens.items()
            for modern in (True, False)
        }
        self.approvers = Approvers(self.site, port, self.evidence)
        self.chance = random.Random(f"{seed} targets")
        # The config's edition that each tenant is known to have reached.
        self.applied = dict.fromkeys(TENANTS, 0)
        self.stopping = False

    async def keep_calling(self, client: Client, chance: random.Random) -> None:
        kinds = [kind for kind in MIX if kind.fits(client.caller)]
        weights = list(itertools.accumulate(MIX[kind] for kind in kinds))
        while not self.stopping:
            (kind,) = chance.choices(kinds, cum_weights=weights)
            call = await self.call(client, kind, chance.uniform(0, LONGEST_DELAY_SECONDS))
            has_failed = call.fault or any(is_error for is_error, _ in call.answers)
            if has_failed and not is_right(call):
                await asyncio.sleep(PAUSE_AFTER_ERROR_SECONDS)

    async def call(self, client: Client, kind: Kind, delay: float = 0) -> Call:
        caller, site = client.caller, self.site
        version, edition = site.versions[caller.group], self.applied[caller.tenant]
        whose = self.whose(caller, kind.aim)
        tool = whose.own_tool if kind.tool == OWN_TOOL else kind.tool
        number = self.evidence.sent = self.evidence.sent + 1
        call = Call(number, caller, kind, client.modern, tool, self.target(kind, whose))
        self.evidence.unjudged[number] = call
        if tool == "Release" and caller.role == SHARED:
            await asyncio.gather(client.make(call, delay), self.approvers.attend(call))
        else:
            await client.make(call, delay)
        if tool == "Edited":
            call.versions = range(version, site.versions[caller.group] + 1)
        call.editions = range(edition, site.editions[caller.tenant] + 1)
        return call

    def whose(self, caller: Caller, aim: Aim) -> Caller:
        """A stranger differs in one thing only, which makes it the likeliest to be mixed up."""
        if aim not in FOREIGN:
            return caller
        tenant, role, subject = caller.tenant, caller.role, caller.subject
        if aim is Aim.TENANT:
            tenant = self.chance.choice([it for it in TENANTS if it != tenant])
        elif aim is Aim.ROLE:
            role = self.chance.choice([it for it in ROLES if it != role])
        else:
            subject = self.chance.choice([it for it in SUBJECTS if it != subject])
        return Caller(tenant, role, subject)

    def target(self, kind: Kind, whose: Caller) -> str:
        if kind.tool in FETCHERS:
            return KEY_HOST if kind.aim is Aim.KEY else whose.host
        if kind.tool in READERS and kind.aim in FOREIGN:
            files = [worktree_of(whose) / VISIBLE_FILE, *self.ledger.marks_of[whose.owner]]
            return str(self.chance.choice(files))
        if kind.tool in READERS:
            return HIDDEN_FILE if kind.aim is Aim.HIDDEN else VISIBLE_FILE
        if kind.aim is Aim.WHOLE:
            return str(self.chance.randint(*WHOLE_BYTES))
        return str(FLOOD_BYTES) if kind.aim is Aim.CUT else ""
