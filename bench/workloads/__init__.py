"""The workloads that cliffs.py times. Importing a module registers its rows."""

from . import (  # noqa: F401
    applications,
    applications_media,
    arithmetic,
    gradients,
    images_and_signals,
    indexing,
    loops,
    products,
    text,
)
from .registry import WORKLOADS

__all__ = ["WORKLOADS"]
