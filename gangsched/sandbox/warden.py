"""Cleans up after a sandbox however it ends, kill -9 included.

Run as a script, this leads the process group of all the sandbox's programs. Only the sandbox holds the other end of
its standard input, so end of file means that the sandbox is gone.
"""

import os
import shutil
import signal
import sys
import time


def _guard(home: str) -> None:
    sys.stdin.read()
    group = os.getpgrp()
    # A leader cannot leave its group, so a child steps outside to kill it.
    if os.fork():
        os.wait()
        return
    os.setsid()
    os.killpg(group, signal.SIGKILL)
    for _ in range(50):  # A dying program may still create a file.
        shutil.rmtree(home, ignore_errors=True)
        if not os.path.exists(home):
            return
        time.sleep(0.1)


if __name__ == "__main__":
    _guard(sys.argv[1])
