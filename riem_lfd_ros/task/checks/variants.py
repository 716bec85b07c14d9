"""Say which way of doing the task the whole skill takes."""

from collections.abc import Iterator, Sequence

from riem_lfd_ros.demonstrations.findings import Finding, Level
from riem_lfd_ros.skill.model import Variant
from riem_lfd_ros.task.checks.wording import in_words


def check_variants(variants: Sequence[Variant], start_chooses: bool) -> Iterator[Finding]:
    """Yield a note where there are several variants, of which the first is the fixed one."""
    if len(variants) < 2:
        return
    fixed = sorted(variants[0].recordings)
    others = sorted(name for variant in variants[1:] for name in variant.recordings)
    unless = ", unless it starts nearer to one of those" if start_chooses else ""
    yield Finding(
        "Variants",
        Level.NOTE,
        f"The recordings show {len(variants)} variants. The whole skill does that of "
        f"{in_words(fixed)}, not that of {in_words(others)}{unless}.",
        recordings=tuple(fixed),
    )
