from xml.etree import ElementTree

import numpy as np
import pytest

from riem_lfd_ros.files import example_skill_directory
from riem_lfd_ros.sim.arguments import Arguments
from riem_lfd_ros.sim.bridge import bundled_bridge_file, read_bridge_file
from riem_lfd_ros.sim.gazebo import SimulationError
from riem_lfd_ros.sim.scene import choose_scene, pick_and_place_directory


def scene(**arguments):
    return choose_scene(Arguments(**arguments))


@pytest.mark.parametrize("arguments", [{}, {"record": True}, {"block": "0.4 -0.3"}])
def test_a_post_that_stands_is_an_obstacle(arguments):
    chosen = scene(**arguments)
    assert chosen.skill == example_skill_directory()
    assert [body.name for body in chosen.obstacles] == ["post"]


def test_a_layout_brings_the_pick_and_place_skill_and_no_post():
    chosen = scene(layout="0.4 -0.1 90 0.6 0.1 -45")
    assert (chosen.skill, chosen.obstacles) == (pick_and_place_directory(), ())
    models = map(ElementTree.fromstring, chosen.models())
    poses = {model.get("name"): np.array(model.findtext("pose").split(), float) for model in models}
    assert poses["block"] == pytest.approx([0.4, -0.1, 0.02, 0, 0, np.pi / 2], abs=1e-6)
    assert poses["target"] == pytest.approx([0.6, 0.1, 0, 0, 0, -np.pi / 4], abs=1e-6)
    assert scene(layout="random", skill="mine").skill.name == "mine"
    assert scene(layout="random").objects != scene(layout="random").objects


def test_the_arm_waits_for_the_named_or_the_first_of_several_skills(tmp_path):
    for name in ("pour", "carry"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "manifest.json").touch()
    assert scene(skills=str(tmp_path)).skill == tmp_path / "carry"
    assert scene(skills=str(tmp_path), skill="pour").skill == tmp_path / "pour"


def test_every_body_has_its_topic_in_the_bridge_file():
    topics = {topic.ros_topic: topic.gz_topic for topic in read_bridge_file(bundled_bridge_file())}
    for body in scene(layout="random").objects:
        assert topics[f"riem_lfd/objects/{body.name}"] == f"/model/{body.name}/pose"
    for body in scene(obstacle="0.5 0 0.5").obstacles:
        assert topics[f"sim/{body.name}_pose"] == f"/model/{body.name}/pose"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"layout": "0.4 0.1 0.5 0.1"}, "layout, unless it is random, must be 'X Y DEGREES X Y"),
        ({"layout": "0.4 0.1 nan 0.5 0.1 0"}, "must be"),
        ({"layout": "400 100 0 500 100 0"}, "in metres"),
        ({"layout": "0.4 0.1 0 1.5 0.1 0"}, "the target would lie beside the table"),
        ({"layout": "random", "block": "0.4 0"}, "leave out block"),
        ({"obstacle": "0.4 0.1"}, "obstacle must be 'X Y Z'"),
    ],
)
def test_a_bad_place_is_refused(arguments, reason):
    with pytest.raises(SimulationError, match=reason):
        scene(**arguments)
