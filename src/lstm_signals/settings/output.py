"""What a run writes."""

from .base import Group, Many, Place


class OutputSettings(Group):
    """Output"""

    html: bool = True
    """Write report.html and tearsheet.html."""
    tearsheets: Many[str] = ()
    """Further strategies to render a quantstats tearsheet for, such as no_network."""
    save_model: Place = None
    """Write the latest networks to this folder, as .keras files with their scaling and settings."""
    cache: bool = True
    """Keep refits on disk, and reuse them."""
