"""Photograph the report of a synthetic pick and place, of which one recording begins badly.

    python docs/images/render_report.py

It needs Chromium.
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from riem_lfd_ros import Demonstration, train
from riem_lfd_ros.demonstrations.synthetic import RATE, block_on_target
from riem_lfd_ros.report.page import save_report

LAPTOP_WIDTH = 1366
WANDERING_SECONDS = 4.0


def with_wandering(demo: Demonstration) -> Demonstration:
    """Return a recording whose tool first goes twice round a loop."""
    count = round(WANDERING_SECONDS * RATE)
    rows = np.r_[np.zeros(count, int), np.arange(len(demo.poses))]
    angles, poses = 2 * np.pi * (1 - np.cos(np.linspace(0, np.pi, count))), demo.poses[rows]
    poses[:count, 1:3] += 0.025 * np.c_[np.sin(angles), 1 - np.cos(angles)]
    return replace(
        demo,
        poses=poses,
        times=np.arange(len(rows)) / RATE,
        gripper=None if demo.gripper is None else demo.gripper[rows],
        objects={name: track[rows] for name, track in demo.objects.items()},
    )


def main() -> None:
    demos = block_on_target()
    demos[1] = with_wandering(demos[1])
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder) / "report.html"
        save_report(train(demos), path, "out/pick")
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": LAPTOP_WIDTH, "height": 768})
        page.set_default_timeout(0)
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        page.fill("#slider", "420")
        page.locator("#slider").blur()
        bottom = page.evaluate("scrollY + recordings.getBoundingClientRect().bottom + 6")
        page.screenshot(
            path=Path(__file__).with_name("report.png"),
            full_page=True,
            clip={"x": 0, "y": 0, "width": LAPTOP_WIDTH, "height": bottom},
        )


if __name__ == "__main__":
    main()
