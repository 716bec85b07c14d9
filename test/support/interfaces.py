"""Build `interfaces/` against the ROS wheels, once for each version of its files."""

import ctypes
import hashlib
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "interfaces"
# The wheels' CMake targets name include folders of the machine that built them.
KEEP_EXISTING_INCLUDES = """
function(keep_existing_includes)
  get_directory_property(targets IMPORTED_TARGETS)
  foreach(target ${targets})
    get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
    foreach(folder ${folders})
      if(folder MATCHES "^/" AND NOT EXISTS "${folder}")
        list(REMOVE_ITEM folders "${folder}")
        set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${folders})
      endif()
    endforeach()
  endforeach()
endfunction()
cmake_language(DEFER CALL keep_existing_includes)
"""


@cache
def built():
    """Return the folder that the package is installed in."""
    files = sorted(path for path in SOURCE.rglob("*") if path.is_file())
    digest = hashlib.sha256(b"".join([sys.version.encode(), *map(Path.read_bytes, files)]))
    prefix = Path(sys.prefix) / "riem_lfd_interfaces" / digest.hexdigest()[:12]
    if not (prefix / "complete").exists():
        _build(prefix)
        (prefix / "complete").touch()
    return prefix


def environment(base=os.environ):
    """Return an environment in which a process finds the package."""
    folders = {
        "PYTHONPATH": _python_folder(),
        "LD_LIBRARY_PATH": built() / "lib",
        "AMENT_PREFIX_PATH": built(),
    }
    found = {
        name: os.pathsep.join(filter(None, [str(folder), base.get(name)]))
        for name, folder in folders.items()
    }
    return {**base, **found}


@cache
def perform_skill():
    """Return the action's type, for use in this process."""
    # The loader read its search path when the process began, but finds a loaded library by name.
    for kind in ("generator_c", "typesupport_fastrtps_c", "typesupport_introspection_c"):
        ctypes.CDLL(built() / "lib" / f"libriem_lfd_interfaces__rosidl_{kind}.so")
    sys.path.append(str(_python_folder()))
    return importlib.import_module("riem_lfd_interfaces.action").PerformSkill


def _python_folder():
    return next(built().glob("**/riem_lfd_interfaces/action/__init__.py")).parents[2]


def _build(prefix):
    if not (shutil.which("cmake") and shutil.which("c++")):
        pytest.skip("building riem_lfd_interfaces needs CMake and a C++ compiler")
    with tempfile.TemporaryDirectory() as scratch:
        fix = Path(scratch) / "keep_existing_includes.cmake"
        fix.write_text(KEEP_EXISTING_INCLUDES)
        options = {
            "CMAKE_PREFIX_PATH": sys.prefix,
            "CMAKE_INSTALL_PREFIX": prefix,
            "CMAKE_INSTALL_RPATH": prefix / "lib",
            "CMAKE_PROJECT_INCLUDE": fix,
            "Python3_EXECUTABLE": sys.executable,
            "BUILD_TESTING": "OFF",
        }
        defined = [f"-D{name}={value}" for name, value in options.items()]
        env = {"AMENT_PREFIX_PATH": sys.prefix, **os.environ}
        for arguments in (
            ["-S", SOURCE, "-B", scratch, *defined],
            ["--build", scratch, "--parallel", "2", "--target", "install"],
        ):
            done = subprocess.run(["cmake", *arguments], env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
