"""Telling systemd how the daemon is, by the protocol of sd_notify(3). Without it, nothing."""

import asyncio
import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        abstract = address.startswith("@")
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(state.encode(), f"\0{address[1:]}" if abstract else address)


async def feed_watchdog() -> None:
    """From the event loop, so that a loop that hangs gets the daemon restarted."""
    interval_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 3e6
    if os.environ.get("WATCHDOG_PID", str(os.getpid())) != str(os.getpid()):
        return
    while interval_s:
        notify("WATCHDOG=1")
        await asyncio.sleep(interval_s)
