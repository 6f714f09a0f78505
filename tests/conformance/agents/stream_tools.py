"""The tools that the suite calls by name while it watches the response stream."""

import logging
import time


def log() -> str:
    """Writes to the log, none of which may reach the client."""
    logging.warning("for the gateway's log")
    return "Logged."


def answer_late() -> str:
    """Answers after a pause, in which the client can reconnect."""
    time.sleep(0.2)
    return "Late."


TOOLS = {"test_logging_tool": log, "test_reconnection": answer_late}
