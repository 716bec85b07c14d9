"""`riem-lfd teach` on a real terminal."""

import os
import pty
import sys
import termios
import time

import pytest
from std_srvs.srv import Trigger
from support.pose_source import running_recorder, sliding
from support.recordings import read, riem_lfd
from support.ros import Process, unique_namespace, wait_until

from riem_lfd_ros.cli.teach import REPEAT_SECONDS, state_line


@pytest.fixture
def terminal():
    keyboard, device = pty.openpty()
    yield keyboard, device
    os.close(keyboard)
    os.close(device)


def teach(namespace, device):
    command = ["teach", "--namespace", namespace, "--wait", 60]
    return Process([sys.executable, "-m", "riem_lfd_ros", *command], stdin=device)


@pytest.mark.slow
def test_single_keys_record_discard_and_save(tmp_path, terminal):
    (keyboard, device), namespace = terminal, unique_namespace()
    before = termios.tcgetattr(device)
    with (
        running_recorder(tmp_path, namespace) as recorder,
        teach(namespace, device) as process,
    ):
        process.wait_for_output("PROBLEM: no poses arrive")
        with sliding(recorder.probe):
            recorder.wait_for(lambda state: state["state"] == "ready")
            os.write(keyboard, b" " * 5)  # a held key is one press
            recorder.wait_for_samples(20)
            os.write(keyboard, b"\x1b[D\x1b[1;5D\x1bOQ\n")  # left arrows and F2 are not d and q
            process.wait_for_output(f"saved {tmp_path}/demo_001.csv")
            os.write(keyboard, b"d")
            process.wait_for_output("discarded")
            time.sleep(REPEAT_SECONDS)
            os.write(keyboard, b" ")
            process.wait_for_output(f"recording {tmp_path}/demo_002.csv")
            assert process.stop() == 0  # Ctrl-C saves
    assert f"{len(read(tmp_path).poses)} samples" in process.output
    assert "1 in the folder" in process.output
    assert termios.tcgetattr(device) == before


@pytest.mark.slow
def test_g_has_the_follower_close_and_open_the_gripper(tmp_path, terminal):
    (keyboard, device), namespace, asked = terminal, unique_namespace(), []
    with running_recorder(tmp_path, namespace) as recorder, teach(namespace, device) as process:
        process.wait_for_output("g: gripper")
        os.write(keyboard, b"g")
        process.wait_for_output("PROBLEM: the follower works the gripper")
        for name in ("open", "close"):
            recorder.probe.node.create_service(
                Trigger,
                f"riem_lfd/gripper/{name}",
                lambda *_, name=name: asked.append(name) or Trigger.Response(success=True),
            )

        def press():
            answers = process.output.count("gripper")
            os.write(keyboard, b"xg")  # another key between, so that it is not taken for held
            wait_until(lambda: process.output.count("gripper") > answers)
            return len(asked) >= 2

        wait_until(press, 90)
    assert asked[:2] == ["close", "open"]
    assert "the recorder has no gripper to record" in process.output


@pytest.mark.slow
def test_with_no_recorder_it_says_how_to_start_one():
    result = riem_lfd("teach", "--namespace", unique_namespace(), "--wait", 0)
    assert result.returncode == 1
    assert result.stderr.startswith("error: no recorder")


def test_the_live_line_shows_the_state():
    state = {"state": "recording", "file": "a", "seconds": "2.5", "samples": "250", "missed": "1"}
    line = state_line({**state, "saved": "3", "gripper": "0.0800"})
    assert line == "RECORDING  2.5 s  250 samples  1 missed  gripper 80 mm  3 saved"
    assert "unseen: nut" in state_line({**state, "saved": "3", "unseen": "nut"})
    assert state_line({}) == "NO RECORDER"
