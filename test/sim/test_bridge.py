import pytest

from riem_lfd_ros.ros.sim.gazebo_relay import CONVERSIONS
from riem_lfd_ros.sim.bridge import bundled_bridge_file, read_bridge_file
from riem_lfd_ros.sim.gazebo import SimulationError


def test_the_relay_can_carry_every_bundled_topic():
    topics = read_bridge_file(bundled_bridge_file())
    assert {(topic.direction, topic.ros_type, topic.gz_type) for topic in topics} == set(
        CONVERSIONS
    )


def test_no_bundled_command_shares_a_name_with_a_real_controller():
    topics = read_bridge_file(bundled_bridge_file())
    commands = [topic.ros_topic for topic in topics if topic.direction != "GZ_TO_ROS"]
    assert commands
    assert all(name.startswith("sim/") for name in commands)


@pytest.mark.parametrize("key", ["topic_name", "ros_topic_name", "gz_topic_name"])
def test_one_name_serves_both_sides_as_in_ros_gz_bridge(tmp_path, key):
    path = tmp_path / "bridge.yaml"
    path.write_text(f"- {{{key}: a, ros_type_name: b, gz_type_name: c}}")
    assert read_bridge_file(path) == [("a", "a", "b", "c", "BIDIRECTIONAL")]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a: b", "a list of topics"),
        ("- topic_name: a", "entry 1 needs"),
        ("- [", "expected"),
        ("#" * 30_000, "limit"),
    ],
    ids=["mapping", "incomplete", "broken", "large"],
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, reason):
    path = tmp_path / "bridge.yaml"
    path.write_text(text)
    with pytest.raises(SimulationError, match=f"bridge.yaml: .*{reason}"):
        read_bridge_file(path)
