"""SIGTERM and Ctrl-C. The scheduler is asked to stop, and the process is ended if it has not done so in time.

An orderly stop waits for libraries, threads and child processes, any of which can hang on a dead connection. Ending
abruptly is safe, as a crash is. The deadline is an alarm of the kernel's, so it also holds while the loop is blocked.
"""

import asyncio
import atexit
import os
import signal

import structlog

log = structlog.get_logger()

_DEADLINE = 6.7
"""Binds get 5 s and the Lease 1.5 s, and the process is promised to be gone after 7 s."""
_TIME_TO_LOG = 0.1


def catch_signals(stop: asyncio.Event) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
        signal.signal(number, _set_deadline)  # The loop still hears of the signal, through its wake-up socket.


def _set_deadline(*_: object) -> None:
    if signal.getsignal(signal.SIGALRM) not in (_give_up, _exit):
        signal.signal(signal.SIGALRM, _give_up)
        signal.setitimer(signal.ITIMER_REAL, _DEADLINE, _TIME_TO_LOG)
        # Once its threads have ended, Python drops its handlers, and the alarm would kill a process that has stopped.
        atexit.register(signal.signal, signal.SIGALRM, signal.SIG_IGN)


def _give_up(*_: object) -> None:
    signal.signal(signal.SIGALRM, _exit)  # The log may be the very thing that blocks.
    try:
        log.warning("exiting before everything has stopped")
    finally:
        _exit()


def _exit(*_: object) -> None:
    os._exit(0)
