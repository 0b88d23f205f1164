"""Marks for single cases of a parametrized test."""

import pytest


def slow(*values, id=None):
    return pytest.param(*values, id=id, marks=pytest.mark.slow)
