"""One description of a gripper, which turns joint positions into an opening width and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from xml.etree import ElementTree

from riem_lfd_ros.errors import SettingsError

WIDEST_GRIPPER = 0.3  # metres; a larger value is an angle, a flag or another unit
NOMINAL_STROKE = 0.08  # metres: the Franka hand's, and what "open" reads where none is known
STATE_IT = "set gripper_open, gripper_closed and gripper_stroke"


@dataclass(frozen=True)
class GripperDescription:
    """How a gripper's joints give its width. The two are taken to be in proportion.

    Attributes:
        joints: The joints that its controller drives, which move alike.
        open: The position of each when it is fully open, in radians or metres.
        closed: The position of each when it is closed on nothing.
        stroke: The width when it is fully open, in metres.
        stroke_known: False where `stroke` only gives the scale, and it may open more or less.
    """

    joints: tuple[str, ...]
    open: float
    closed: float
    stroke: float
    stroke_known: bool = True

    @classmethod
    def sliding(cls, joints: Sequence[str], fingers: float, stroke: float | None = None) -> Self:
        """Describe that many `fingers`, each as far from the middle as the joints' position."""
        width = stroke or NOMINAL_STROKE
        return cls(tuple(joints), width / fingers, 0.0, width, bool(stroke))

    @classmethod
    def franka(cls, names: Sequence[str]) -> Self | None:
        """Describe the one Franka hand among the joint `names`, or return None."""
        first = [name for name in names if name.endswith("finger_joint1")]
        if len(first) != 1:
            return None
        second = first[0].removesuffix("1") + "2"
        # The second finger mimics the first, and some drivers leave it out.
        return cls.sliding(first + [second] * (second in names), 2, NOMINAL_STROKE)

    @classmethod
    def from_urdf(cls, joints: Sequence[str], urdf: str | bytes) -> Self | None:
        """Describe sliding `joints` and the fingers that mimic them; None if the URDF lacks one.

        Raises:
            SettingsError: The URDF cannot be read, or a joint's position is no distance.
        """
        try:
            known = {each.get("name"): each for each in ElementTree.XML(urdf).findall("joint")}
            if not known.keys() >= set(joints):
                return None
            reach = [_reach(known[name]) for name in joints]
            fingers = len(joints) + sum(
                abs(float(mimic.get("multiplier", 1)))
                for name, joint in known.items()
                for mimic in joint.findall("mimic")
                if name not in joints and mimic.get("joint") in joints and _slides(joint)
            )
        except (ElementTree.ParseError, ValueError) as error:
            raise SettingsError(f"the URDF cannot be read ({error}); {STATE_IT}") from error
        return cls.sliding(joints, fingers, fingers * min(reach))

    def width(self, names: Sequence[str], positions: Sequence[float]) -> float | None:
        """Return the width in metres from a `JointState`'s lists, or None if they lack a joint."""
        known = dict(zip(names, positions, strict=False))
        if not all(joint in known for joint in self.joints):
            return None
        position = sum(known[joint] for joint in self.joints) / len(self.joints)
        return float((position - self.closed) * (self.stroke / (self.open - self.closed)))

    def position(self, width: float) -> float:
        """Return the position of each joint at a width in metres."""
        return self.closed + width * ((self.open - self.closed) / self.stroke)


def _slides(joint: ElementTree.Element) -> bool:
    return joint.get("type") == "prismatic"


def _reach(joint: ElementTree.Element) -> float:
    upper = max((float(limit.get("upper", 0)) for limit in joint.findall("limit")), default=0.0)
    if not (_slides(joint) and 0 < upper <= WIDEST_GRIPPER):
        raise SettingsError(f"the position of {joint.get('name')} is no finger's gap; {STATE_IT}")
    return upper
