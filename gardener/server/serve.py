"""Running the daemon: take the lock, listen, start the background work, and stop in reverse."""

import asyncio
import json
import os
import signal
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress

import structlog
import uvicorn

from brains.errors import Unavailable
from brains.index.embedder import Embedder, OnnxEmbedder
from gardener import lock
from gardener.daemon.daemon import Daemon
from gardener.home import Home, write_private
from gardener.logs import configure_logging
from gardener.server.app import build_app
from gardener.settings import ServerSettings, load_settings

_GRACE_S = 5  # for requests under way at a stop
_THREADS = 48  # made on demand; enough that ticks of many brains keep no read waiting

_log = structlog.get_logger()


def serve(home: Home) -> None:
    """Until SIGTERM or SIGINT."""
    os.umask(0o077)
    configure_logging(load_settings(home.settings).server.log_level)
    asyncio.run(_until_signalled(home))
    if any(thread.daemon for thread in threading.enumerate()):
        # All is saved. Python's own exit would end a thread inside the model by an abort.
        sys.stderr.flush()
        os._exit(0)


@asynccontextmanager
async def serving(
    home: Home, load_model: Callable[[str], Embedder] = OnnxEmbedder
) -> AsyncIterator[Daemon]:
    with lock.holding(home):
        settings = load_settings(home.settings)
        with _listening(settings.server) as listener:
            daemon = Daemon(home, settings, load_model)
            daemon.url = _url(listener)
            async with daemon.running(), _answering(daemon, listener):
                home.stopped.unlink(missing_ok=True)
                write_private(home.address, json.dumps({"url": daemon.url, "pid": os.getpid()}))
                yield daemon


async def _until_signalled(home: Home) -> None:
    loop, signalled = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(stop, signalled.set)
    async with serving(home) as daemon:
        _log.info("listening", url=daemon.url)
        notify("READY=1")
        watchdog = asyncio.create_task(feed_watchdog())
        await signalled.wait()
        _log.info("stopping")
        notify("STOPPING=1")
    watchdog.cancel()
    _log.info("stopped")


class _Server(uvicorn.Server):
    """Uvicorn's own loop wakes ten times a second, and it takes the signals for itself."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.ready = asyncio.Event()
        self.finish = asyncio.Event()

    async def main_loop(self) -> None:
        self.ready.set()
        await self.finish.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


@asynccontextmanager
async def _answering(daemon: Daemon, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        build_app(daemon),
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        date_header=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_GRACE_S,
    )
    server = _Server(config)
    running = asyncio.create_task(server.serve([listener]))
    running.add_done_callback(lambda _: server.ready.set())
    try:
        await server.ready.wait()
        if running.done():
            raise Unavailable("The HTTP server did not start.", "The log above says why.")
        yield
    finally:
        server.finish.set()
        await running


def _listening(server: ServerSettings) -> socket.socket:
    try:
        family = socket.getaddrinfo(server.host, server.port, type=socket.SOCK_STREAM)[0][0]
        listener = socket.create_server((server.host, server.port), family=family)
    except OSError as error:
        raise Unavailable(
            f"Gardener cannot listen on {server.host}:{server.port}: {error.strerror}.",
            "Choose another [server] host or port in gardener.toml; port 0 picks a free one.",
        ) from error
    # Connections inherit it. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def notify(state: str) -> None:
    """Tells systemd how the daemon is, by the protocol of sd_notify(3), if it listens."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        abstract = address.startswith("@")
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(state.encode(), f"\0{address[1:]}" if abstract else address)


async def feed_watchdog() -> None:
    """Answers systemd's watchdog from the event loop, so a loop that hangs is restarted."""
    interval_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 3e6
    if os.environ.get("WATCHDOG_PID", str(os.getpid())) != str(os.getpid()):
        return
    while interval_s:
        notify("WATCHDOG=1")
        await asyncio.sleep(interval_s)
