"""Find Gazebo and its Python bindings, and say how to install what is missing."""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from riem_lfd_ros.errors import RiemLfdError
from riem_lfd_ros.files import expand_home

PREFIX_VARIABLE = "RIEM_LFD_GAZEBO"
CONDA_INSTALL = (
    "micromamba create -p .gazebo -c conda-forge python=3.11 gz-sim9 gz-transport14-python "
    f"gz-msgs11-python && export {PREFIX_VARIABLE}=$PWD/.gazebo"
)
HOW_TO_INSTALL = f"With ROS 2 Jazzy: sudo apt install ros-jazzy-ros-gz. Elsewhere: {CONDA_INSTALL}"


class SimulationError(RiemLfdError):
    """The simulation cannot start or go on."""


@dataclass(frozen=True)
class Gazebo:
    """An installed Gazebo.

    Attributes:
        executable: Its `gz` command.
        conda_prefix: The conda environment that holds it, which need not be active, or None.
    """

    executable: Path
    conda_prefix: Path | None

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Return the environment in which `gz` runs."""
        if (prefix := self.conda_prefix) is None:
            return dict(inherited)
        # These would point it at the libraries of ROS's Gazebo.
        foreign = ("LD_LIBRARY_PATH", "GZ_CONFIG_PATH", "GZ_SIM_SYSTEM_PLUGIN_PATH")
        return {
            **{name: value for name, value in inherited.items() if name not in foreign},
            "PATH": _prepend(prefix / "bin", inherited.get("PATH")),
            "OGRE_RESOURCE_PATH": str(prefix / "lib" / "OGRE"),
            "OGRE2_RESOURCE_PATH": str(prefix / "lib" / "OGRE-Next"),
        }

    def bindings_environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Return the environment in which this Python can load the bindings."""
        if self.conda_prefix is None:
            return dict(inherited)
        # They need conda's newer C++ library, and a process keeps the first one that it loads.
        library = self.conda_prefix / "lib" / "libstdc++.so.6"
        return {**inherited, "LD_PRELOAD": _prepend(library, inherited.get("LD_PRELOAD"))}

    def bindings_folder(self) -> Path | None:
        """Return the folder that holds the `gz` package for this Python, or None."""
        folders = [Path(entry) for entry in sys.path]
        if self.conda_prefix is not None:
            version = f"python{sys.version_info.major}.{sys.version_info.minor}"
            folders = [self.conda_prefix / "lib" / version / "site-packages"]
        for folder in folders:
            if any(folder.glob("gz/transport*")) and any(folder.glob("gz/msgs*")):
                return folder
        return None


def find_gazebo() -> Gazebo:
    """Return the Gazebo in the conda prefix that RIEM_LFD_GAZEBO names, else the one on PATH."""
    if named := os.environ.get(PREFIX_VARIABLE):
        executable = expand_home(Path(named)).absolute() / "bin" / "gz"
        if not executable.is_file():
            raise SimulationError(
                f"{PREFIX_VARIABLE} names {named}, which has no bin/gz. {HOW_TO_INSTALL}"
            )
    elif found := shutil.which("gz"):
        executable = Path(found)
    else:
        raise SimulationError(f"Gazebo is not installed: no gz on PATH. {HOW_TO_INSTALL}")
    prefix = executable.parent.parent
    return Gazebo(executable, prefix if (prefix / "conda-meta").is_dir() else None)


def find_ros_executable(package: str, name: str) -> Path | None:
    """Return what `ros2 run PACKAGE NAME` would run, or None."""
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if found := shutil.which(name, path=Path(prefix) / "lib" / package):
            return Path(found)
    return None


def _prepend(path: Path, others: str | None) -> str:
    return os.pathsep.join(filter(None, [str(path), others]))
