"""Film the bundled pick and place in two layouts, with a camera in Gazebo.

    python docs/images/render_sim_franka.py

It needs no display, but does need EGL; Debian's libegl1 and libgl1-mesa-dri give it in software.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from PIL import Image

sys.path.append(str(Path(__file__).resolve().parents[2] / "test"))

from support.gazebo import put

from riem_lfd_ros import Skill
from riem_lfd_ros.files import replacing
from riem_lfd_ros.ros.client import Client
from riem_lfd_ros.sim import franka
from riem_lfd_ros.sim.arguments import Arguments
from riem_lfd_ros.sim.placement import start_joints
from riem_lfd_ros.sim.processes import Processes, Program, keep_on_loopback
from riem_lfd_ros.sim.scene import choose_scene
from riem_lfd_ros.sim.world import write_world

# Frames in a simulated second, and in a second of the film.
FRAME_RATE, SHOWN_RATE, SIZE = 5, 10, (440, 330)
SETTLING_FRAMES = 3 * FRAME_RATE
FIRST = "0.4 -0.14 25 0.6 0.12 -20"
SECOND = {"block": ((0.4, 0.15, 0.02), 1.0), "target": ((0.63, -0.13, 0.0), 0.3)}
CAMERA = """
<plugin filename="gz-sim-sensors-system" name="gz::sim::systems::Sensors">
  <render_engine>ogre2</render_engine>
</plugin>
<model name="camera">
  <static>true</static><pose>1.42 -0.45 0.72 0 0.43 2.73</pose>
  <link name="body"><sensor name="camera" type="camera">
    <topic>/camera</topic><update_rate>{rate}</update_rate>
    <camera>
      <horizontal_fov>0.85</horizontal_fov>
      <image><width>{width}</width><height>{height}</height></image>
      <save enabled="true"><path>{folder}</path></save>
    </camera>
  </sensor></link>
</model>"""


def film(folder):
    """Run the skill, and return the files of its frames."""
    arguments, gazebo = Arguments(layout=FIRST, headless=True), franka.find_parts()
    scene = choose_scene(arguments)
    skill, urdf = Skill.load(scene.skill), franka.write_description(folder)
    joints = start_joints(urdf, skill.key_poses[0].pose, skill.demonstrations[0])
    camera = CAMERA.format(rate=FRAME_RATE, width=SIZE[0], height=SIZE[1], folder=folder)
    world = write_world(folder, joints, [*scene.models(), camera])
    processes, chosen = Processes(), []

    def frames(at_least=0):
        while len(found := list(folder.glob("*.png"))) < at_least:
            if ended := processes.ended():
                raise SystemExit(f"ended early: {ended}")
            time.sleep(0.2)
        return sorted(found, key=lambda path: int(path.stem.rpartition("_")[2]))

    try:
        for program in franka.programs(arguments, scene, world, urdf):
            extra = ["--headless-rendering"] if program.name == franka.GAZEBO else []
            processes.start(replace(program, command=[*program.command, *extra]))
        # A camera renders only while it has a subscriber.
        watch = ["sh", "-c", 'exec "$0" topic -f -t /camera >/dev/null', gazebo.executable]
        processes.start(Program("watcher", watch, gazebo.environment(os.environ)))
        frames(SETTLING_FRAMES)
        with Client(patience=600) as robot:
            for moves in ({}, SECOND):
                for name, place in moves.items():
                    put(name, *place)
                frames(len(frames()) + 2)
                plan, first = robot.plan(), len(frames())
                if not (outcome := robot.execute(plan)).succeeded:
                    raise SystemExit(str(outcome))
                chosen += frames(len(frames()) + 2)[first:-1]
        return chosen
    finally:
        processes.stop()


def main():
    keep_on_loopback(os.environ)
    os.environ["ROS_DOMAIN_ID"] = "17"
    with tempfile.TemporaryDirectory() as folder:
        pictures = [Image.open(path).convert("RGB") for path in film(Path(folder))]
    # One palette and no dithering leave the still background out of every later frame.
    palette = pictures[len(pictures) // 2].quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=3)
    first, *rest = (
        picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures
    )
    with replacing(Path(__file__).with_name("sim_franka.gif")) as path:
        first.save(path, save_all=True, append_images=rest, duration=1000 // SHOWN_RATE, loop=0)


if __name__ == "__main__":
    main()
