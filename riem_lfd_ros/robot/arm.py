"""The chain of joints from a base frame to a tool frame, read from a URDF."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pinocchio as pin

from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.importers.options import MAX_URDF_BYTES

ENDLESS_RADIANS = 1000.0


class Arm:
    """Kinematics in the base frame. One thread uses an arm; `copy` gives another thread its own.

    Joints off the chain are fixed: a sliding one, such as a finger, fully out, and others at zero.

    Attributes:
        joint_names: From the base to the tool.
        lower, upper, max_velocity: (n,) limits from the URDF.
        sliding: (n,) Whether each is prismatic.
        placements: (n + 1, 4, 4) As in `kernels.Chain`.
        model, geometry: The Pinocchio model of the chain, and its collision shapes.
    """

    def __init__(
        self,
        urdf: str | bytes,
        base_frame: str,
        tool_frame: str,
        package_paths: Sequence[Path | str] = (),
    ) -> None:
        """Read URDF text. `package://` meshes are in `package_paths` or on AMENT_PREFIX_PATH."""
        text, mimics = _prepared(urdf)
        try:
            whole = pin.buildModelFromXML(text)
        except (ValueError, RuntimeError) as error:
            raise SettingsError(f"the URDF does not describe a robot: {error}") from error
        chain = _chain(whole, base_frame, tool_frame)
        self.joint_names = tuple(whole.names[joint] for joint in chain)
        for joint, name in zip(chain, self.joint_names, strict=True):
            if whole.joints[joint].nq != 1 or name in mimics:
                raise SettingsError(f"{name} is not an independent revolute or prismatic joint")

        fixed = [joint for joint in range(1, whole.njoints) if joint not in chain]
        posture = pin.neutral(whole)
        for joint in (whole.joints[index] for index in fixed):
            if joint.nq == 1 and _slides(joint):
                posture[joint.idx_q] = whole.upperPositionLimit[joint.idx_q]
        shapes = _collision_shapes(whole, text, package_paths)
        self.model, self.geometry = pin.buildReducedModel(whole, shapes, fixed, posture)
        self.lower = np.array(self.model.lowerPositionLimit)
        self.upper = np.array(self.model.upperPositionLimit)
        self.max_velocity = np.array(self.model.velocityLimit)
        self.sliding = np.array([_slides(joint) for joint in self.model.joints[1:]])
        if (stuck := ~(self.lower < self.upper) | ~(self.max_velocity > 0)).any():
            name = self.joint_names[stuck.argmax()]
            raise SettingsError(f"{name} needs a range and a velocity limit in the URDF")

        # Moving the root makes Pinocchio's world frame the base frame.
        to_base = self.model.frames[self.model.getFrameId(base_frame, pin.BODY)].placement.inverse()
        self.model.jointPlacements[1] = to_base * self.model.jointPlacements[1]
        for shape in self.geometry.geometryObjects:
            if shape.parentJoint == 0:
                shape.placement = to_base * shape.placement
        self._tool = self.model.getFrameId(tool_frame, pin.BODY)
        self.data = self.model.createData()
        self.placements = self._placements_about_z()

    @classmethod
    def load(
        cls,
        path: Path | str,
        base_frame: str,
        tool_frame: str,
        package_paths: Sequence[Path | str] = (),
    ) -> Arm:
        """Read a URDF file. Meshes are also looked for in the folders above it."""
        path = Path(path)
        try:
            with path.open("rb") as file:
                urdf = file.read(MAX_URDF_BYTES + 1)
            return cls(urdf, base_frame, tool_frame, [*package_paths, *path.absolute().parents])
        except (OSError, SettingsError) as error:
            raise SettingsError(f"{path}: {error}") from error

    def copy(self) -> Arm:
        """Return the same arm with its own scratch memory."""
        twin = copy.copy(self)
        twin.data = self.model.createData()
        return twin

    def pose(self, joints: Array) -> Array:
        """Return the tool's pose, `x y z qx qy qz qw`."""
        pin.forwardKinematics(self.model, self.data, joints)
        return pin.SE3ToXYZQUAT(pin.updateFramePlacement(self.model, self.data, self._tool))

    def jacobian(self, joints: Array) -> Array:
        """Return the (6, n) map from joint velocity to the tool's linear and angular velocity."""
        axes = pin.LOCAL_WORLD_ALIGNED
        return pin.computeFrameJacobian(self.model, self.data, joints, self._tool, axes)

    def error(self, joints: Array, target: Array) -> Array:
        """Return the (6,) shift and rotation vector that take the tool to the `target` pose."""
        pin.forwardKinematics(self.model, self.data, joints)
        tool = pin.updateFramePlacement(self.model, self.data, self._tool)
        turn = pin.log3(pin.XYZQUATToSE3(target).rotation @ tool.rotation.T)
        return np.concatenate([target[:3] - tool.translation, turn])

    def least_singular_value(self, joints: Array) -> float:
        """Return how far the arm is from a singular pose, where this is 0."""
        return float(np.linalg.svd(self.jacobian(joints), compute_uv=False)[-1])

    def _placements_about_z(self) -> Array:
        model, placements, back = self.model, [], pin.SE3.Identity()
        for joint in range(1, model.njoints):
            columns = pin.computeJointJacobian(model, self.data, pin.neutral(model), joint)
            axis = columns[:3, joint - 1] + columns[3:, joint - 1]  # one of the two is zero
            turn = pin.SE3(pin.Quaternion.FromTwoVectors(np.eye(3)[2], axis), np.zeros(3))
            placements.append(back * model.jointPlacements[joint] * turn)
            back = turn.inverse()
        placements.append(back * model.frames[self._tool].placement)
        return np.ascontiguousarray([placement.homogeneous for placement in placements])


def _slides(joint: pin.JointModel) -> bool:
    return bool(joint.shortname().startswith("JointModelP"))


def _prepared(urdf: str | bytes) -> tuple[str, set[str | None]]:
    """Return the URDF with each endless joint as one angle, and the joints that mimic another."""
    if not isinstance(urdf, str | bytes) or urdf[-5:] == ".urdf":
        raise SettingsError(f"Arm takes a URDF's text, got {urdf!r}; Arm.load reads a file")
    if len(urdf) > MAX_URDF_BYTES:
        raise SettingsError(f"the URDF is over the limit of {MAX_URDF_BYTES} bytes")
    try:
        robot = ElementTree.fromstring(urdf)
        if any("xacro" in element.tag for element in robot.iter()):
            raise SettingsError("this is a xacro file; run xacro on it, or use robot_description")
        for joint in robot.findall("joint[@type='continuous']"):
            limit = joint.find("limit")
            if limit is None and joint.find("mimic") is not None:  # nothing commands it
                limit = ElementTree.SubElement(joint, "limit", velocity="1", effort="0")
            if limit is None:
                raise SettingsError(f"{joint.get('name')} needs a velocity limit in the URDF")
            joint.set("type", "revolute")
            limit.attrib.update(lower=str(-ENDLESS_RADIANS), upper=str(ENDLESS_RADIANS))
        mimics = {joint.get("name") for joint in robot.findall("joint[mimic]")}
        return ElementTree.tostring(robot, encoding="unicode"), mimics
    except (ElementTree.ParseError, RecursionError) as error:
        raise SettingsError(f"the URDF cannot be read as XML: {error}") from error


def _chain(model: pin.Model, base_frame: str, tool_frame: str) -> list[int]:
    links = {frame.name: frame for frame in model.frames if frame.type == pin.BODY}
    for name in (base_frame, tool_frame):
        if name not in links:
            raise SettingsError(f"the URDF has no link {name!r}; choose from {', '.join(links)}")
    to_tool, to_base = (
        list(model.supports[links[name].parentJoint]) for name in (tool_frame, base_frame)
    )
    chain = to_tool[len(to_base) :]
    if to_tool[: len(to_base)] != to_base or len(chain) < 6:
        raise SettingsError(
            f"a chain of at least 6 joints must lead from {base_frame!r} to {tool_frame!r}"
        )
    return chain


def _collision_shapes(
    model: pin.Model, urdf: str, package_paths: Sequence[Path | str]
) -> pin.GeometryModel:
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    folders = [*map(str, package_paths), *(f"{prefix}/share" for prefix in prefixes)]
    try:
        shapes = pin.buildGeomFromUrdfString(model, urdf, pin.COLLISION, package_dirs=folders)
    except (ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())
        raise SettingsError(
            f"a collision mesh cannot be loaded: {reason} Source its workspace or set package_paths"
        ) from error
    if shapes.ngeoms == 0:
        raise SettingsError("the URDF has no <collision> shapes, so no path can be checked")
    return shapes
