"""Packages that only some Devs need."""

from importlib import import_module
from typing import Any

from harnessforge.errors import InputError


def load_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the {extra} extra ({error}). Install it from HarnessForge's checkout: pip install '.[{extra}]'"
        ) from None
