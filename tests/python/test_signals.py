"""`os.fork` returns, wherever in a call a signal has come."""

import subprocess
import sys

import pytest

# A tracer sends the signal before the first line of Python in a call, then before the second, and so on to the end.
PRELUDE = """
import faulthandler, itertools, os, signal, sys, tagfit

REQUEST = {"steps": [{"name": "a", "tags": {"hw/cpu": 2}}]}
resolver = tagfit.Resolver()
expected = resolver.resolve(REQUEST)

def fork():
    if (child := os.fork()) == 0:
        os._exit(resolver.resolve(REQUEST) != expected)
    assert os.waitpid(child, 0)[1] == 0

def is_signalled(number, line):
    lines = itertools.count()
    def tracer(frame, event, _):
        if event == "line" and next(lines) == line:
            signal.raise_signal(number)
        return tracer
    sys.settrace(tracer)
    try:
        resolver.resolve(REQUEST)
    except (KeyboardInterrupt, TimeoutError) as error:
        # An interactive session or an error reporter keeps the exception, and so the frames of the call.
        sys.last_value = error
    finally:
        sys.settrace(None)
    return next(lines) > line

def at_each_line(number, then):
    for line in itertools.count():
        # A hang ends the process, and shows where it was.
        faulthandler.dump_traceback_later(30, exit=True)
        if not is_signalled(number, line):
            return print(line)
        then()
"""
CTRL_C = """
signal.signal(signal.SIGINT, signal.default_int_handler)
at_each_line(signal.SIGINT, then=fork)
"""
TIMEOUT = """
def time_out(*_):
    raise TimeoutError
signal.signal(signal.SIGALRM, time_out)
at_each_line(signal.SIGALRM, then=fork)
"""
FORK_IN_HANDLER = """
signal.signal(signal.SIGUSR1, lambda *_: fork())
at_each_line(signal.SIGUSR1, then=lambda: None)
"""


@pytest.mark.parametrize("code", [CTRL_C, TIMEOUT, FORK_IN_HANDLER], ids=["ctrl-c", "timeout", "fork-in-handler"])
def test_a_fork_returns_and_its_child_can_decide(code):
    done = subprocess.run([sys.executable, "-c", PRELUDE + code], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 10
