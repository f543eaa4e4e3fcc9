"""Runs the `veritrait` command, and the programs that it is compared with."""

import gc
import io
import os
import shutil
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest
from veritrait.cli import main
from veritrait.runtime.log import logger

COMMAND = [sys.executable, "-m", "veritrait"]


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    if not shutil.which(name):
        unavailable(f"{name} is not installed")

    def call(*arguments):
        done = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return call


def veritrait(*arguments, fails=False, env=None):
    """What the command prints. It gets a process of its own only if `env` is given."""
    words = [str(argument) for argument in arguments]
    status, said = _in_this_process(words) if env is None else _in_a_new_process(words, env)
    assert "Traceback" not in said
    assert status == int(fails), said
    return said


def _in_a_new_process(words, env):
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, env=os.environ | env)
    return done.returncode, done.stdout + done.stderr


def _in_this_process(words):
    said = io.StringIO()
    level = logger.level
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(said), redirect_stderr(said):
        patch.setattr(sys, "argv", ["veritrait", *words])
        # The command sets up its process, which must not outlast the call.
        patch.setattr(gc, "freeze", lambda: None)
        patch.setattr(signal, "signal", lambda *_: None)
        patch.setattr(logger, "handlers", logger.handlers)
        patch.setattr(logger, "propagate", logger.propagate)
        try:
            main()
        except SystemExit as stop:
            if isinstance(stop.code, str):
                return 1, f"{said.getvalue()}{stop.code}\n"
            return stop.code or 0, said.getvalue()
        finally:
            logger.setLevel(level)
    return 0, said.getvalue()
