import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from brains.errors import Unavailable
from brains.files.parsed import Skipped, Unreadable
from brains.readers.reading import read
from brains.readers.workers import Workers


@pytest.fixture
def pool():
    made = []

    def make(size=1, timeout_s=60, **limits):
        made.append(Workers(size, timeout_s=timeout_s, **limits))
        return made[-1]

    yield make
    for workers in made:
        workers.close()


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def hold(started, until):
    """Code that makes the file `started`, then waits for the file `until`."""
    return (
        f"import os, time\nopen({str(started)!r}, 'w').close()\n"
        f"while not os.path.exists({str(until)!r}): time.sleep(0.01)"
    )


def test_results_and_errors_come_back_from_one_reused_process(pool):
    workers = pool(2)
    pid = workers.call(os.getpid)
    assert pid != os.getpid()
    assert workers.call(bytes.upper, b"a" * 5_000_000) == b"A" * 5_000_000
    with pytest.raises(Skipped, match="binary"):
        workers.call(read, "lines", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    with pytest.raises(RuntimeError, match="Local: why"):
        workers.call(exec, "class Local(Exception): pass\nraise Local('why')", {})
    assert workers.call(os.getpid) == pid


def test_printing_reaches_neither_the_channel_nor_the_log(pool, capfd):
    noisy = "[print('noise'), *(__import__('os').write(fd, b'noise') for fd in (1, 2))]"
    assert pool().call(eval, noisy) == [None, 5, 5]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("limits", "call", "cause"),
    [
        ({"timeout_s": 1}, (time.sleep, 600), "timed out after 1 s"),
        ({}, (os.abort,), r"crashed \(abort"),
        ({}, (os._exit, 3), r"crashed \(exit status 3\)"),
        pytest.param(
            {"memory_bytes": 100 * 2**20},
            (eval, "len(b'x' * 2**29)"),
            "more than 100 MB of memory",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it"),
        ),
    ],
)
def test_a_bad_call_costs_only_its_worker(pool, limits, call, cause):
    workers = pool(**limits)
    pid = workers.call(os.getpid)
    with pytest.raises(Unreadable, match=cause):
        workers.call(*call)
    assert not psutil.pid_exists(pid)
    assert workers.call(abs, -2) == 2


def test_a_worker_that_died_while_idle_fails_no_call(pool):
    workers = pool()
    pid = workers.call(os.getpid)
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: has_ended(pid))
    assert workers.call(os.getpid) != pid


def test_a_worker_that_cannot_start_is_not_the_files_fault(pool, monkeypatch):
    workers = pool()
    with monkeypatch.context() as patch:
        for executable in ("false", "/no/such/python"):
            patch.setattr(sys, "executable", executable)
            with pytest.raises(Unavailable, match="could not be started"):
                workers.call(abs, -2)
    assert workers.call(abs, -2) == 2


def test_calls_run_side_by_side_and_shrink_ends_the_idle(pool, tmp_path):
    workers = pool(2)
    with ThreadPoolExecutor(6) as threads:
        a, b = tmp_path / "a", tmp_path / "b"
        list(threads.map(lambda code: workers.call(exec, code, {}), [hold(a, b), hold(b, a)]))
        pids = set(threads.map(lambda _: workers.call(os.getpid), range(200)))
    assert len(pids) == 2
    workers.shrink(1)
    assert sum(map(psutil.pid_exists, pids)) == 1
    assert workers.call(os.getpid) in pids


def test_close_ends_busy_workers_without_blaming_their_files(pool, tmp_path):
    workers = pool()
    pid = workers.call(os.getpid)
    with ThreadPoolExecutor(2) as threads:
        busy = threads.submit(workers.call, exec, hold(tmp_path / "a", tmp_path / "never"), {})
        wait_for((tmp_path / "a").exists)
        queued = threads.submit(workers.call, abs, 1)
        workers.close()
        assert isinstance(busy.exception(), Unavailable)
        assert isinstance(queued.exception(), Unavailable)
    assert not psutil.pid_exists(pid)


def test_workers_start_light_polite_and_out_of_the_terminals_reach(pool, tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit(9)")
    monkeypatch.chdir(tmp_path)
    workers = pool(niceness=3)
    modules = workers.call(eval, "list(__import__('sys').modules)")
    assert "pickle" in modules
    assert not {"numpy", "sqlalchemy", "tree_sitter", "chardet"} & set(modules)
    assert workers.call(os.nice, 0) == min(19, os.nice(0) + 3)
    pid = workers.call(os.getpid)
    assert os.getpgid(pid) != os.getpgid(0)
    os.kill(pid, signal.SIGINT)
    assert workers.call(os.getpid) == pid


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, native code first has to return")
def test_a_worker_stuck_in_native_code_dies_with_its_killed_parent(tmp_path):
    stuck = f"open({str(tmp_path / 'a')!r}, 'w').close(); sum(range(10**10))"
    script = (
        "import os; from brains.readers.workers import Workers\n"
        "workers = Workers(1, timeout_s=600)\n"
        f"print(workers.call(os.getpid), flush=True); workers.call(exec, {stuck!r}, {{}})"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())
        wait_for((tmp_path / "a").exists)
        assert not has_ended(pid)
        parent.kill()
    wait_for(lambda: has_ended(pid))
