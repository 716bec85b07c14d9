"""A synthetic motion, and the files that various tools would make of it."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from riem_lfd_ros.importers.loading import load_demonstrations

HEADER = "t,x,y,z,qx,qy,qz,qw"
EPOCH = 1_700_000_000
TIMES = np.arange(50) / 50
POSES = np.c_[
    0.4 + 0.1 * TIMES,
    -0.2 * np.cos(2 * TIMES),
    0.3 + 0.05 * TIMES**2,
    Rotation.from_rotvec(np.outer(TIMES, [0.3, -0.2, 0.5]) + np.array([2.0, 0.4, 0.1])).as_quat(),
]
TABLE = np.c_[TIMES, POSES]


def table_text(table=TABLE, header=HEADER, delimiter=","):
    rows = [delimiter.join(map(str, row)) for row in np.asarray(table).tolist()]
    return "\n".join(([header.replace(",", delimiter)] if header else []) + rows) + "\n"


def read_text(folder, text, name="demo.csv", **options):
    (folder / name).write_bytes(text.encode())
    return read(folder / name, **options)


def read(path, **options):
    (demo,) = load_demonstrations([path], **options)
    return demo


def assert_is_the_motion(demo, timed=True):
    np.testing.assert_allclose(demo.poses, POSES, atol=1e-9)
    if timed:
        np.testing.assert_allclose(demo.times, TIMES, atol=1e-9)
    else:
        assert demo.times is None


def riem_lfd(*arguments, **options):
    command = [sys.executable, "-m", "riem_lfd_ros", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


class BagWriter:
    """Writes a real bag of the kind ros1, sqlite, mcap or humble. Use it in a `with` block."""

    def __init__(self, folder, kind, compression=None):
        self.kind, self._connections = kind, {}
        self.path = folder / ("motion.bag" if kind == "ros1" else "motion")
        self.store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.ROS2_HUMBLE)
        if kind == "ros1":
            definition = "geometry_msgs/TransformStamped[] transforms"
            self.store.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))
            self._writer = rosbag1.Writer(self.path)
        else:
            plugin = rosbag2.StoragePlugin["MCAP" if kind == "mcap" else "SQLITE3"]
            self._writer = rosbag2.Writer(self.path, version=8, storage_plugin=plugin)
        if compression and kind == "ros1":
            self._writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        elif compression:
            mode = rosbag2.CompressionMode[compression]
            self._writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)

    def __enter__(self):
        self._writer.open()
        return self

    def __exit__(self, *_):
        self._writer.close()
        if self.kind == "humble":
            with closing(sqlite3.connect(self.path / "motion.db3")) as database:
                database.executescript(
                    "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;"
                    "ALTER TABLE topics DROP COLUMN type_description_hash;"
                )

    def make(self, name, *fields):
        package, _, kind = name.rpartition("/")
        return self.store.types[f"{package or 'geometry_msgs'}/msg/{kind}"](*fields)

    def header(self, seconds, frame):
        stamp = self.make("builtin_interfaces/Time", *divmod(round(seconds * 1e6) * 1000, 10**9))
        return self.make("std_msgs/Header", *[0] * (self.kind == "ros1"), stamp, frame)

    def pose(self, pose):
        return self.make("Pose", self.make("Point", *pose[:3]), self.make("Quaternion", *pose[3:]))

    def pose_stamped(self, seconds, pose, frame="base"):
        return self.make("PoseStamped", self.header(seconds, frame), self.pose(pose))

    def odometry(self, seconds, pose):
        still = self.make("Twist", *[self.make("Vector3", 0.0, 0.0, 0.0)] * 2)
        return self.make(
            "nav_msgs/Odometry",
            self.header(seconds, "odom"),
            "tool",
            self.make("PoseWithCovariance", self.pose(pose), np.zeros(36)),
            self.make("TwistWithCovariance", still, np.zeros(36)),
        )

    def tf(self, seconds, parent, child, pose):
        parts = self.make("Vector3", *pose[:3]), self.make("Quaternion", *pose[3:])
        link = self.header(seconds, parent), child, self.make("Transform", *parts)
        return self.make("tf2_msgs/TFMessage", [self.make("TransformStamped", *link)])

    def joints(self, seconds, names, positions):
        values = np.array(positions, float), np.zeros(0), np.zeros(0)
        return self.make("sensor_msgs/JointState", self.header(seconds, ""), names, *values)

    def write(self, topic, seconds, message, raw=None):
        """Add a message that arrived `seconds` after EPOCH; `raw` replaces its bytes."""
        name = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, name, typestore=self.store
            )
        serialize = self.store.serialize_ros1 if self.kind == "ros1" else self.store.serialize_cdr
        received = EPOCH * 10**9 + round(seconds * 1e9)
        self._writer.write(self._connections[topic], received, raw or serialize(message, name))
