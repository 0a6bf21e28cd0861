"""Hypothesis, for the modules whose other tests must run on a GPU machine that lacks it."""

from unittest.mock import MagicMock

import pytest

__all__ = ["given", "settings", "st"]

try:
    from hypothesis import given, settings
    from hypothesis import strategies as st
except ModuleNotFoundError:
    # Both decorators then skip their test, so its strategies are never drawn from.
    given = settings = MagicMock(return_value=pytest.mark.skip("needs hypothesis"))
    st = MagicMock()
