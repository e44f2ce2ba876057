from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from wavecheck.backends.ir.evaluator import evaluate
from wavecheck.backends.ir.evaluator.interface import Environment
from wavecheck.backends.ir.reader import read_module
from wavecheck.backends.simt.sparse import Contents


@cache
def read(text):
    return read_module(text, "test.ll")


def as_leaves(argument):
    """A number for each thread, or a tuple of such lists for a vector."""
    columns = argument if isinstance(argument, tuple) else (argument,)
    return [np.array(list(column), object) for column in columns]


def run(text, *arguments, items=None, **settings):
    """Evaluates @f. Each thread is a trial of its own, unless `items` makes them all one work-group."""
    module, leaves = read(text), [as_leaves(argument) for argument in arguments]
    count = len(items) if items is not None else len(leaves[0][0]) if leaves else 1
    trial, item = (np.arange(count), np.zeros(count, int)) if items is None else (np.zeros(count, int), np.array(items))
    environment = Environment(
        trial,
        item,
        contents={name: Contents(seed) for seed, name in enumerate(("global", "local", "private"))},
        external=lambda call, threads, ordinals: [],
        launch_value={"amdgcn.workitem.id.x": item}.get,
        windows={"local": 1 << 48, "private": 2 << 48},
        **settings,
    )
    return evaluate(module, module.functions["f"], leaves, environment)


def answers(text, *arguments, leaf=0, **settings):
    """By thread: the result, None if some bit of it is open, or the reason why the trial does not count."""
    outcome = run(text, *arguments, **settings)
    expected = outcome.returned[leaf]
    whole = (1 << read(text).layout.bits(expected.type)) - 1
    reasons = outcome.reasons * (len(expected.bits) // len(outcome.reasons))
    return [
        reason or (int(bits) if pinned == whole else None)
        for reason, bits, pinned in zip(reasons, expected.bits, expected.pinned, strict=True)
    ]


def function(result, parameters, *lines):
    """@f, with parameters %a, %b, ..., which returns %r."""
    named = ", ".join(f"{type} %{name}" for type, name in zip(parameters, "abcdeg", strict=False))
    return "\n".join([f"define {result} @f({named}) {{", *lines, f"ret {result} %r", "}\n"])


def intrinsic(name, result, *parameters):
    """@f as one call. A parameter with a value in it, such as `i1 true`, is passed as it stands."""
    is_constant = [" " in each and not each.endswith(">") for each in parameters]
    names = iter("abcdeg")
    operands = [
        each if fixed else f"{each} %{next(names)}" for each, fixed in zip(parameters, is_constant, strict=True)
    ]
    types = [each for each, fixed in zip(parameters, is_constant, strict=True) if not fixed]
    return function(result, types, f"%r = call {result} @llvm.{name}({', '.join(operands)})")


@pytest.fixture(scope="session")
def ir():
    return SimpleNamespace(run=run, answers=answers, function=function, intrinsic=intrinsic)
