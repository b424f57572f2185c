"""Runs the tables' loop as plain Python, which for a few hundred steps beats compiling it."""

from contextlib import contextmanager
from operator import itemgetter

import numpy as np
import pytest

from rlcli.core import collector, table_learner, table_loop
from rlcli.kernels import uniform


class _Record(np.record):
    """An outside game has these two fields, which NumPy's methods would hide."""

    copy, trace = property(itemgetter("copy")), property(itemgetter("trace"))


def _as_python(loop):
    def run(rules, states, *rest):
        if hasattr(rules, "progress"):
            rules = rules._replace(progress=rules.progress.view((_Record, rules.progress.dtype)))
        with pytest.MonkeyPatch.context() as patch:  # NumPy will not wrap a negative counter round
            patch.setattr(collector, "uniform", lambda key, at: uniform(key, int(at) % 2**64))
            return loop(rules, states.view((_Record, states.dtype)), *rest)

    return run


@contextmanager
def interpreted():
    with pytest.MonkeyPatch.context() as patch, np.errstate(over="ignore", invalid="ignore"):
        patch.setattr(table_loop, "kernel", _as_python)
        patch.setattr(table_loop, "local_copy", lambda array, length: array.copy())
        patch.setattr(table_loop, "copy_back", np.copyto)
        patch.setattr(table_learner, "learning_kernel", table_loop.learning_kernel.__wrapped__)
        yield
