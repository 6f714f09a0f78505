"""Who calls: two subjects in each of two roles of every tenant."""

from dataclasses import dataclass
from functools import cached_property

TENANTS = [f"tenant{number:02}" for number in range(10)]
WITH_SERVER = TENANTS[:4]
# The subjects of the first share a worktree and state, and so the source of their kept workers.
SHARED, APART = ROLES = "shared", "apart"
# The same in every tenant and role, so that nothing can be told apart by its subject alone.
SUBJECTS = "ann", "bob"


@dataclass(frozen=True)
class Caller:
    """What belongs to it is signed with dots. Tools, hosts and paths are named without."""

    tenant: str
    role: str
    subject: str

    @cached_property
    def group(self) -> str:
        return f"{self.tenant}.{self.role}"

    @cached_property
    def name(self) -> str:
        return f"{self.group}.{self.subject}"

    @cached_property
    def owner(self) -> str:
        """Of its worktree, its state and its upstream server's process."""
        return self.group if self.role == SHARED else self.name

    @cached_property
    def worktree(self) -> str:
        return self.role if self.role == SHARED else f"{self.role}-{self.subject}"

    @cached_property
    def own_tool(self) -> str:
        return f"Own_{self.tenant}_{self.role}"

    @cached_property
    def host(self) -> str:
        return f"{self.tenant}-{self.role}.example"


CALLERS = [Caller(tenant, role, it) for tenant in TENANTS for role in ROLES for it in SUBJECTS]
# One caller stands for each role of each tenant.
GROUPS = [caller for caller in CALLERS if caller.subject == SUBJECTS[0]]


def approver_of(tenant: str) -> str:
    return f"approver-of-{tenant}"
