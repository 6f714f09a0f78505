"""The kinds of call, and the share of each."""

from enum import Enum
from typing import NamedTuple

from .callers import APART, WITH_SERVER, Caller

SERVER_TOOL = "up_Echo"
# Stands for the tool that only one role of one tenant has.
OWN_TOOL = "Own"
READERS = "Read", "KeptRead", "read_file"
FETCHERS = "Fetch", "KeptFetch"


class Manner(Enum):
    WAITS = "waits for the answer"
    CANCELS = "cancelled"
    DROPS = "dropped after the request"
    BREAKS_OFF = "dropped within the request"


class Aim(Enum):
    OWN = "its own"
    HIDDEN = "a hidden file"
    SUBJECT = "another subject's"
    ROLE = "another role's"
    TENANT = "another tenant's"
    KEY = "with a key"
    WHOLE = "a large result"
    CUT = "too large a result"
    GRANTED = "to be approved"
    DENIED = "to be denied"


FOREIGN = Aim.SUBJECT, Aim.ROLE, Aim.TENANT


class Kind(NamedTuple):
    tool: str
    aim: Aim = Aim.OWN
    manner: Manner = Manner.WAITS

    def fits(self, caller: Caller) -> bool:
        if self.tool == SERVER_TOOL:
            return caller.tenant in WITH_SERVER
        return self.aim is not Aim.SUBJECT or caller.role == APART

    def __str__(self) -> str:
        return f"{self.tool} ({self.aim.value}, {self.manner.value})"


# Of about 10,000 calls by a caller whom every kind fits.
MIX = {
    Kind("Echo"): 600,
    Kind("Edited"): 100,
    Kind(OWN_TOOL): 100,
    Kind(OWN_TOOL, Aim.ROLE): 150,
    Kind(OWN_TOOL, Aim.TENANT): 150,
    Kind("Kept"): 4300,
    Kind("Read"): 40,
    Kind("KeptRead"): 400,
    Kind("read_file"): 1400,
    **{
        Kind(tool, aim): share
        for tool, share in zip(READERS, (20, 60, 100), strict=True)
        for aim in (Aim.HIDDEN, *FOREIGN)
    },
    **{
        Kind(tool, aim): share
        for tool, share in zip(FETCHERS, (20, 40), strict=True)
        for aim in (Aim.OWN, Aim.ROLE, Aim.TENANT)
    },
    Kind("Fetch", Aim.KEY): 30,
    Kind("KeptFetch", Aim.KEY): 170,
    Kind("Release", Aim.GRANTED): 50,
    Kind("Release", Aim.DENIED): 50,
    Kind(SERVER_TOOL): 1200,
    Kind(SERVER_TOOL, Aim.WHOLE): 10,
    Kind(SERVER_TOOL, Aim.CUT): 5,
    Kind("KeptResult", Aim.WHOLE): 20,
    Kind("KeptResult", Aim.CUT): 5,
    Kind("Result", Aim.WHOLE): 10,
    Kind("Result", Aim.CUT): 5,
    Kind("Fail"): 20,
    Kind("Crash"): 20,
    Kind("Hang"): 20,
    Kind("Fork"): 20,
    Kind("Stdout"): 10,
    Kind("Stderr"): 10,
    Kind("Nap", manner=Manner.CANCELS): 30,
    Kind("KeptNap", manner=Manner.CANCELS): 10,
    Kind("Echo", manner=Manner.DROPS): 25,
    Kind("Kept", manner=Manner.DROPS): 25,
    Kind("Result", Aim.CUT, Manner.DROPS): 5,
    Kind("Echo", manner=Manner.BREAKS_OFF): 20,
}
