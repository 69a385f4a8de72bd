"""Loads NumPy without the pool of OpenBLAS threads, which no analysis uses and which is slow to start."""

from __future__ import annotations

import importlib
import os

_VARIABLE = "OPENBLAS_NUM_THREADS"

if _VARIABLE not in os.environ:
    os.environ[_VARIABLE] = "1"
    try:
        importlib.import_module("numpy")
    finally:
        del os.environ[_VARIABLE]  # A job that this process starts later must not inherit it.
