"""The Gazebo world: the Panda on a table whose top is z = 0, and what stands on the table."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from riem_lfd_ros.sim.bodies import WOOD, Body
from riem_lfd_ros.sim.panda import BASE_FRAME, gazebo_model

# Gazebo gives the world's name as the frame of each body's pose, and the arm is at its origin.
WORLD_NAME = BASE_FRAME
STEP_SECONDS = 0.005
# Two flat fingers give more contacts than a block has freedoms. Gazebo's default, Dantzig's
# method, then returns a wild answer now and then, which spins the block out of the hand.
SOLVER = "pgs"

# The friction is that of wood. At Gazebo's default of 1, a cube that is pushed tips and jams.
TABLE = Body("table", "box", (1.2, 1.5, 0.04), (0.35, 0, -0.02), WOOD, friction=0.35)
ROOM = (
    TABLE,
    Body("pedestal", "box", (0.5, 0.5, 0.66), (0.35, 0, -0.37)),
    Body("floor", "box", (6, 6, 0.02), (0, 0, -0.71)),
)


def write_world(
    folder: Path, joints: Sequence[float], models: Sequence[str] = (), force_sensor: bool = False
) -> Path:
    """Write a world into `folder`, and return its file.

    Args:
        joints: The seven angles, in radians, to which the arm goes once it has spawned.
        models: Further SDF models.
        force_sensor: Whether the wrist has one.
    """
    robot, world = folder / "gazebo_panda.urdf", folder / "world.sdf"
    ElementTree.ElementTree(gazebo_model(joints, force_sensor)).write(robot)
    systems = {
        "physics": "Physics",
        "user-commands": "UserCommands",
        "scene-broadcaster": "SceneBroadcaster",
    }
    plugins = "".join(
        f'<plugin filename="gz-sim-{file}-system" name="gz::sim::systems::{name}"/>'
        for file, name in systems.items()
    )
    sdf = ElementTree.fromstring(f"""<sdf version="1.10"><world name="{WORLD_NAME}">
      <physics name="real_time" type="dart">
        <max_step_size>{STEP_SECONDS}</max_step_size><real_time_factor>1</real_time_factor>
        <dart><solver><solver_type>{SOLVER}</solver_type></solver></dart>
      </physics>
      {plugins}
      <scene>
        <ambient>0.6 0.6 0.6</ambient><background>0.8 0.84 0.88</background><grid>false</grid>
      </scene>
      <light name="sun" type="directional">
        <visualize>false</visualize>
        <cast_shadows>true</cast_shadows><direction>-0.4 0.3 -0.9</direction>
        <diffuse>0.8 0.8 0.8 1</diffuse><specular>0.2 0.2 0.2 1</specular>
      </light>
      {"".join(body.sdf() for body in ROOM)}
      <include><uri/></include>
      {"".join(models)}
    </world></sdf>""")
    sdf.findall("world/include/uri")[0].text = str(robot.absolute())
    ElementTree.ElementTree(sdf).write(world)
    return world
