"""Runs each piece of the project's code in a child process, so that its failure costs only it.

This guards against accidents, not against code that means harm.
"""

from tslint.dynamic.sandbox.pool import Pool
from tslint.dynamic.sandbox.task import (
    CHANNEL,
    Channel,
    Repeat,
    Task,
    TaskResult,
    restart_clock,
    send,
)

__all__ = ["CHANNEL", "Channel", "Pool", "Repeat", "Task", "TaskResult", "restart_clock", "send"]
