"""A skill's anchors in plain words, and whether the recordings could tell them."""

from collections.abc import Mapping, Sequence

from riem_lfd_ros.demonstrations.findings import Finding, Level, quantity
from riem_lfd_ros.geometry.poses import Array, format_pose
from riem_lfd_ros.skill.anchors import ANY_TURN, Anchor

FEWEST_FOR_SYMMETRY = 3


def anchor_lines(anchors: Sequence[Anchor]) -> list[str]:
    """Return a line such as "grasp: on nut, any of 2 turns, within 3 mm" for each anchor."""
    lines = []
    for name, anchor in _named(anchors):
        where = f"on {anchor.object}" if anchor.object else "at a fixed place"
        parts = [f"{anchor.carried} {where}" if anchor.carried else where]
        if anchor.follows:
            parts = ["moves with the one before"]
        elif anchor.turns != 1:
            parts.append("any turn" if anchor.turns == ANY_TURN else f"any of {anchor.turns} turns")
        if len(anchor.shown_tools) > 1 and not anchor.follows:
            parts.append(f"within {quantity(anchor.spread)}")
        lines.append(f"{name}: {', '.join(parts)}")
    return lines


def object_lines(anchors: Sequence[Anchor], objects: Mapping[str, Array]) -> list[str]:
    """Return the objects' poses in the reference scene, then the anchors; nothing without any."""
    if not anchors:
        return []
    return [
        "Objects, in the reference scene:",
        *(f"  {name:10} {format_pose(pose)}" for name, pose in objects.items()),
        "Anchors:",
        *(f"  {line}" for line in anchor_lines(anchors)),
    ]


def anchor_findings(anchors: Sequence[Anchor]) -> list[Finding]:
    """Return a note for each anchor that was a guess, and one if symmetry could not show."""
    findings = [
        Finding(
            f"Anchor of {name}",
            Level.NOTE,
            f"The recordings vary too little to tell what {name} is relative to, so it "
            + (f"follows {anchor.object}" if anchor.object else "stays at its place")
            + ". Show it with the objects in other places, or state it in the setting `anchors`.",
            key_pose=anchor.key_pose,
            position=tuple(anchor.tool[:3]),
        )
        for name, anchor in _named(anchors)
        if not anchor.certain
    ]
    if anchors and len(anchors[0].shown_tools) < FEWEST_FOR_SYMMETRY:
        message = (
            f"Fewer than {FEWEST_FOR_SYMMETRY} recordings vary too little to tell which turns of "
            "an object are alike, so the wrist may turn further than it needs to."
        )
        findings.append(Finding("Symmetry", Level.NOTE, message))
    return findings


def _named(anchors: Sequence[Anchor]) -> list[tuple[str, Anchor]]:
    """Return all but the start, which is always the tool."""
    return [(anchor.key_pose or anchor.action, anchor) for anchor in anchors[1:]]
