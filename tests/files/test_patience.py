import threading
import time
from concurrent.futures import Future

import pytest

from brains.files.checkout import Parser
from brains.files.parsed import Unreadable
from brains.files.patience import FileJobs, Patience, Retries


def test_the_wait_doubles_and_starts_at_twice_what_the_failure_cost():
    now = 0
    retries = Retries(1, lambda: now)
    for wait_s in (40, 80, 160):
        retries.failed("slow", "timed out", cost_s=20)
        assert (retries.due_in_s("slow"), retries.refusal("slow")) == (wait_s, "timed out")
        now += wait_s
        assert (retries.due_in_s("slow"), retries.refusal("slow")) == (0, None)
    retries.forget("slow")
    retries.failed("slow", "crashed", cost_s=0.01)
    assert retries.due_in_s("slow") == 1


def test_a_parser_that_failed_a_request_is_asked_again_in_seconds():
    now, outcomes = 0, [Unreadable("its reader crashed"), "parsed"]

    def call(*_):
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    parser = Parser(call, lambda: now)
    for _ in range(2):
        with pytest.raises(Unreadable, match="crashed"):
            parser.run(len, "a.py", "")
    now += 5
    assert parser.run(len, "a.py", "") == "parsed"


def test_a_slow_file_keeps_no_other_waiting_and_its_jobs_are_done_once_each():
    jobs, go, done = FileJobs(), threading.Event(), []

    def slow(name):
        return lambda: go.wait() and done.append(name)

    for name in ("one", "two", "one"):
        assert Patience(jobs, 0.01).wait("lock.yaml", name, slow(name)) is None
    assert Patience(jobs, 60).wait("a.py", "one", lambda: "quick") == "quick"
    with pytest.raises(ZeroDivisionError):
        Patience(jobs, 60).wait("a.py", "two", lambda: 1 / 0)

    go.set()
    assert Patience(jobs, 60).wait("lock.yaml", "last", lambda: [*done]) == ["one", "two"]


def test_whoever_has_a_result_gets_a_new_job_by_asking_again(monkeypatch):
    jobs, finish = FileJobs(), Future.set_result
    monkeypatch.setattr(Future, "set_result", lambda *given: finish(*given) or time.sleep(0.05))
    assert [Patience(jobs, 60).wait("a.py", "read", lambda n=n: n) for n in (1, 2)] == [1, 2]
