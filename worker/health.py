"""A container's health check: exits with 0 if Redis knows of a warm worker on this host."""

import socket
import sys

from redis import Redis

from jobs.presence import warm_workers
from runtime.settings import load_settings

if __name__ == "__main__":
    workers = warm_workers(Redis.from_url(load_settings().redis_address))
    sys.exit(0 if any(worker.host == socket.gethostname() for worker in workers) else 1)
