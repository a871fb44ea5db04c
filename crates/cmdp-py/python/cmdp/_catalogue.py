"""What `cmdp list` shows."""

import json
from typing import Any

from . import _native


def builtins() -> dict[str, dict[str, Any]]:
    """Return each built-in model's `summary` and `parameters`, by name."""
    return dict(json.loads(_native.catalogue())["models"])


def algorithms() -> dict[str, dict[str, Any]]:
    """Return each algorithm's `summary` and `parameters`, by name.

    `optimal`, `unconstrained` and `uniform` are reference policies, for experiments only.
    """
    return dict(json.loads(_native.catalogue())["algorithms"])
