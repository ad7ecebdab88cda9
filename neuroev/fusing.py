"""Fusing chains of per-event tensor operations into few GPU kernels."""

import importlib.util
import os
import shutil
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import torch

from neuroev.batch import Batch

Function = TypeVar("Function", bound=Callable[..., Any])
# Below this, a pass over the events costs less than its launch, and compiling would never pay.
LEAST_FUSED_EVENTS = 2**20
LEAST_TRITON_CAPABILITY = (8, 0)


def fused(function: Function) -> Function:
    """`function(batch, ...)`, compiled by torch where the batch is large and on a GPU."""
    # Lazily, since merely asking for a compiled function imports the compiler, which takes seconds.
    compiled = cache(lambda: torch.compile(function, dynamic=True))

    @wraps(function)
    def choose(batch: Batch, *arguments: Any) -> Any:
        pays = len(batch.t) >= LEAST_FUSED_EVENTS and _can_compile_for(batch.t.device)
        return (compiled() if pays else function)(batch, *arguments)

    return cast(Function, choose)


@cache
def _can_compile_for(device: torch.device) -> bool:
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < LEAST_TRITON_CAPABILITY:
        return False
    # Triton builds its launchers with one of these.
    has_c_compiler = "CC" in os.environ or shutil.which("gcc") or shutil.which("clang")
    return bool(has_c_compiler and importlib.util.find_spec("triton"))
