"""The bodies in the world beside the arm, and their SDF."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# Hz, for the poses of the bodies that move.
POSE_RATE = 20

WOOD, GREY, BLUE = (0.72, 0.58, 0.42), (0.55, 0.57, 0.6), (0.15, 0.35, 0.75)
GREEN, RED, YELLOW = (0.15, 0.6, 0.3), (0.85, 0.2, 0.15), (0.98, 0.85, 0.1)


@dataclass(frozen=True)
class Body:
    """A solid of one colour, in the arm's base frame.

    Attributes:
        name: The name of its model in Gazebo.
        shape: A cylinder stands upright.
        size: Its extent along x, y and z, in metres.
        centre: `x y z`, in metres.
        colour: Red, green and blue, from 0 to 1.
        kind: `loose` falls; `floating` has no weight, so its pose shows the slightest touch;
            `fixed` stays where it is put; a `mark` is fixed, and nothing collides with it.
        yaw: Its turn about z, in radians.
        mass: In kilograms.
        friction: Its coefficient. A contact has the lesser of the two bodies'.
        tracked: Whether Gazebo publishes its pose, on /model/NAME/pose.
        pushable: Whether friction acts along its own axes. Gazebo otherwise limits friction along
            the world's x and y separately, which turns a body that slides any other way.
    """

    name: str
    shape: Literal["box", "cylinder", "sphere"]
    size: Sequence[float]
    centre: Sequence[float]
    colour: Sequence[float] = GREY
    kind: Literal["loose", "floating", "fixed", "mark"] = "fixed"
    yaw: float = 0.0
    mass: float = 0.05
    friction: float = 1.0
    tracked: bool = False
    pushable: bool = False

    def sdf(self) -> str:
        """Return it as an SDF model."""
        x, y, z = self.size
        measures = {
            "box": f"<size>{_numbers(self.size)}</size>",
            "cylinder": f"<radius>{x / 2:f}</radius><length>{z:f}</length>",
            "sphere": f"<radius>{x / 2:f}</radius>",
        }
        geometry = f"<geometry><{self.shape}>{measures[self.shape]}</{self.shape}></geometry>"
        axis = "<fdir1>1 0 0</fdir1>" if self.pushable else ""
        friction = f"<mu>{self.friction:g}</mu><mu2>{self.friction:g}</mu2>{axis}"
        surface = f"<surface><friction><ode>{friction}</ode></friction></surface>"
        collision = f'<collision name="solid">{geometry}{surface}</collision>'
        # The inertia of the box around it is near enough.
        squares = {"ixx": y * y + z * z, "iyy": x * x + z * z, "izz": x * x + y * y}
        moments = "".join(
            f"<{axis}>{self.mass * square / 12:g}</{axis}>" for axis, square in squares.items()
        )
        colour = _numbers([*self.colour, 1])
        return f"""<model name="{self.name}">
          <static>{int(self.kind in ("fixed", "mark"))}</static>
          <pose>{_numbers([*self.centre, 0, 0, self.yaw])}</pose>
          <link name="body">
            <gravity>{int(self.kind == "loose")}</gravity>
            <inertial><mass>{self.mass:f}</mass><inertia>{moments}</inertia></inertial>
            {"" if self.kind == "mark" else collision}
            <visual name="surface">
              {geometry}
              <material><ambient>{colour}</ambient><diffuse>{colour}</diffuse></material>
            </visual>
          </link>
          {_POSE_PUBLISHER if self.tracked else ""}
        </model>"""


_POSE_PUBLISHER = f"""
  <plugin filename="gz-sim-pose-publisher-system" name="gz::sim::systems::PosePublisher">
    <publish_link_pose>false</publish_link_pose>
    <publish_model_pose>true</publish_model_pose>
    <publish_nested_model_pose>true</publish_nested_model_pose>
    <update_frequency>{POSE_RATE}</update_frequency>
  </plugin>"""


def _numbers(values: Sequence[float]) -> str:
    return " ".join(f"{value:f}" for value in values)
