"""From flags and environment to a model for judgement, and a drafter for code."""

import os

from provenloop.core.agents.model import Model, ModelListener
from provenloop.core.agents.models.names import resolve
from provenloop.core.agents.models.routed import ApiModel, RoutedModel


def connect(
    *,
    model: str | None = None,
    cheap_model: str | None = None,
    agent: str | None = None,
    listener: ModelListener | None = None,
) -> Model | None:
    """None when nothing is configured. A bad name or a missing key is a `UsageError`; no request is made."""
    listener = listener or ModelListener()
    strong = model or os.environ.get("PROVENLOOP_MODEL")
    cheap = cheap_model or os.environ.get("PROVENLOOP_CHEAP_MODEL")
    models = [ApiModel(resolve(name), listener) for name in dict.fromkeys((strong, cheap)) if name]
    return RoutedModel(models[0], models[-1]) if models else None
