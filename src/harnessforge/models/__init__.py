"""Clients for model endpoints. A provider's SDK is imported when the first request is made."""

from harnessforge.models.dialect import Completion
from harnessforge.models.model import Model, connect, model_of
from harnessforge.models.pricing import pricing_for

__all__ = ["Completion", "Model", "connect", "model_of", "pricing_for"]
