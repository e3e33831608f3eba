"""Ends a supervisor's children if the supervisor is killed.

Each line on stdin lists the children's process ids. The pipe closes however the supervisor ends.
"""

import os
import signal
import sys
import time

GRACE_SECONDS = 2


def signalled(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        return False
    return True


def main() -> None:
    last = ["", *sys.stdin][-1]
    orphans = [pid for pid in map(int, last.split()) if signalled(pid, signal.SIGTERM)]
    deadline = time.monotonic() + GRACE_SECONDS
    while orphans and time.monotonic() < deadline:
        time.sleep(0.05)
        orphans = [pid for pid in orphans if signalled(pid, 0)]
    for pid in orphans:
        signalled(pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
