"""The kinds of target. A new kind is one file here, and one line in `kinds.KINDS`."""

from featsift.dataset.targets.base import Target, TargetScale
from featsift.dataset.targets.classes import Classes
from featsift.dataset.targets.kinds import create_target, target_cells, target_roles, usable_cells
from featsift.dataset.targets.numbers import Numbers

__all__ = [
    "Classes",
    "Numbers",
    "Target",
    "TargetScale",
    "create_target",
    "target_cells",
    "target_roles",
    "usable_cells",
]
