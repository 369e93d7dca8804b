"""Target descriptions in TableGen, and the matcher that selects nodes with their patterns."""

from iselwatch_engine.patterns.cache import load_description
from iselwatch_engine.patterns.description import Description, Intrinsic, Pattern
from iselwatch_engine.patterns.matcher import Attempt, Matcher, Selected

__all__ = ["Attempt", "Description", "Intrinsic", "Matcher", "Pattern", "Selected", "load_description"]
