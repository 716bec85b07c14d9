"""The report, in a browser with no network."""

import json
import os
import re
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from support.flaws import junk_start, sound
from support.motions import learn, shown
from support.scenes import slotting

from riem_lfd_ros import Skill
from riem_lfd_ros.report.page import save_report

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)><b>&amp; %{x} <!--<script> 'a\" $(b).csv"
CLOSING = "</script><script>alert(1)</script>"
PATIENCE = 180_000  # ms; WebGL runs in software


@pytest.fixture(scope="module")
def skill():
    model = learn([*sound(2), junk_start(HOSTILE)]).model
    first, grasp, *others = model.task.key_poses
    task = replace(model.task, key_poses=(first, replace(grasp, name=CLOSING), *others))
    return Skill(replace(model, task=task, tool_frame=CLOSING))


@contextmanager
def opened(path):
    """Yield the page, and fail on any console error, dialog or request."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium or os.environ.get("RIEM_LFD_REQUIRE_BROWSER")):
        pytest.skip("Chromium is not installed")
    assert chromium, "Chromium is not installed"
    from playwright.sync_api import sync_playwright

    problems = []
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags, timeout=PATIENCE)
        page = browser.new_page(offline=True, viewport={"width": 1366, "height": 768})
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda message: message.type == "error" and problems.append(message))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
        page.on("request", lambda ask: ask.url == path.as_uri() or problems.append(ask))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        yield page
        browser.close()
    assert problems == []


def test_an_engineer_runs_the_tool_hides_a_recording_and_finds_the_flaw(skill, tmp_path):
    save_report(skill, tmp_path / "page.html", "my skills/<i>")

    def tool():
        return page.evaluate(
            "[...'xyz'].map(name => space.data.find(trace => trace.meta === 'tool')[name][0])"
        )

    def hidden():
        script = "plot.data.filter(trace => trace.visible === false).map(trace => trace.meta)"
        return [set(page.evaluate(script.replace("plot", plot))) for plot in ("space", "curves")]

    with opened(tmp_path / "page.html") as page:
        assert page.locator("#space canvas").count() > 0
        assert "not ready" in page.inner_text("#verdict")
        np.testing.assert_allclose(tool(), skill.key_poses[0].pose[:3], atol=1e-4)
        page.fill("#slider", "300")
        time = page.evaluate("curves.layout.shapes[0].x0")
        assert 0 < time < skill.plan().duration
        np.testing.assert_allclose(tool(), skill.plan().at(time).positions[0], atol=5e-4)

        page.get_by_label("demo_1.csv").uncheck()
        assert hidden() == [{1}, {1}]
        page.locator(".finding button").first.click()
        assert hidden() == [{0, 1}, {0, 1}]
        assert page.evaluate("curves.layout.shapes[1].x1") > 2

        assert page.locator("#recordings label").last.text_content() == HOSTILE
        assert HOSTILE in page.inner_text(".finding")
        assert page.inner_text(".command").startswith("riem-lfd edit 'my skills/<i>' --trim '<img")
        assert CLOSING in page.locator("#curves .annotation-text").all_text_contents()
        assert (page.inner_text("h1"), page.locator("script").count()) == ("<i>", 3)


def test_a_hundred_long_recordings_stay_under_15_mb(skill, tmp_path):
    demo = shown((0.3, 0, 0.3, 0), (0.6, 0.3, 0.1, 1, 1, 0.04), (0.3, 0, 0.3, 0), rate=1000)
    noise = np.random.default_rng(0).normal(0, 1e-3, (100, *demo.poses.shape))
    demos = tuple(replace(demo, poses=demo.poses + n, name=f"{k}.csv") for k, n in enumerate(noise))
    save_report(Skill(replace(skill.model, recordings=demos)), tmp_path / "page.html")
    assert '"name":"99.csv"' in (tmp_path / "page.html").read_text()
    assert (tmp_path / "page.html").stat().st_size < 15e6


def test_recordings_of_any_layout_are_drawn_in_the_scene_of_the_objects(tmp_path):
    save_report(slotting(), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    data = json.loads(re.search('type="application/json">(.*?)</script>', page)[1])
    assert "release: part on slot" in page
    assert [thing["name"] for thing in data["objects"]] == ["part", "slot"]
    grasp = slotting().key_poses[1].pose[:3]
    assert np.linalg.norm(grasp - data["objects"][0]["position"]) == pytest.approx(0.03, abs=0.002)
    for motion in (*data["recordings"], data["plan"]):
        assert np.linalg.norm(motion["positions"] - grasp, axis=1).min() < 0.003
    assert min(data["plan"]["room"]) < 3 < 15 < max(data["plan"]["room"])
