"""Runs the command line in a fork of a process that has imported the scheduler, which saves a second at each start."""

import multiprocessing
import os
import sys

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.cluster.preloaded"])


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, processes, arguments, environment, log):
        log.touch()
        where = processes.group, processes.home, log
        self._process = _FORKS.Process(target=_run, args=(arguments, environment, *where), daemon=True)
        self._process.start()
        self.pid, self.returncode = self._process.pid, None

    def poll(self):
        self.returncode = self._process.exitcode
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self._process.kill()

    def wait(self):
        self._process.join()
        return self.poll()


def _run(arguments, environment, group, home, log):
    from gangsched.cli.main import main

    os.setpgid(0, group)
    os.chdir(home)
    with log.open("wb") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[:] = ["gangsched", *arguments]
    main()
