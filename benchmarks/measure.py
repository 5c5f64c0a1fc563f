"""The time and peak memory of a command and all of its processes."""

import subprocess
import time
from contextlib import suppress
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

POLL_INTERVAL_S = 0.1


class Usage(NamedTuple):
    """Wall and CPU time, and the peak resident memory of the largest process and of all."""

    seconds: float
    cpu_seconds: float
    largest_mb: float
    total_mb: float


def list_process_tree(process):
    """Return `process` and its descendants."""
    return [process, *process.children(recursive=True)]


def get_cpu_seconds(process):
    """Return the user and system CPU time of one process."""
    times = process.cpu_times()
    return times.user + times.system


def measure_command(command, **options):
    """Run `command`, polling its process tree. `options` are passed to `subprocess.Popen`."""
    largest_bytes = total_bytes = 0
    cpu_seconds_by_pid = {}
    start = time.perf_counter()
    with (
        TemporaryFile() as log,
        psutil.Popen(command, stdout=log, stderr=log, **options) as root,
    ):
        while root.poll() is None:
            with suppress(psutil.Error):
                tree = list_process_tree(root)
                cpu_seconds_by_pid |= {process.pid: get_cpu_seconds(process) for process in tree}
                sizes = [process.memory_info().rss for process in tree]
                largest_bytes = max(largest_bytes, *sizes)
                total_bytes = max(total_bytes, sum(sizes))
            with suppress(psutil.TimeoutExpired):
                root.wait(POLL_INTERVAL_S)
        if root.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(
                f"{command} exited with status {root.returncode}:\n{log.read().decode()}"
            )
    seconds, cpu_seconds = time.perf_counter() - start, sum(cpu_seconds_by_pid.values())
    return Usage(seconds, cpu_seconds, largest_bytes / 1e6, total_bytes / 1e6)
