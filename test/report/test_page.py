"""The report, in a browser with no network."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from support.browser import opened
from support.flaws import junk_start, sound
from support.motions import learn, shown
from support.scenes import slotting
from support.wiping import wiping

from riem_lfd_ros import Skill
from riem_lfd_ros.report.page import save_report

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)><b>&amp; %{x} <!--<script> 'a\" $(b).csv"
CLOSING = "</script><script>alert(1)</script>"


@pytest.fixture(scope="module")
def skill():
    model = learn([*sound(2), junk_start(HOSTILE)]).model
    first, grasp, *others = model.task.stages
    task = replace(model.task, stages=(first, replace(grasp, name=CLOSING), *others))
    return Skill(replace(model, task=task, tool_frame=CLOSING))


@pytest.fixture(scope="module")
def report(skill, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "page.html"
    save_report(skill, path, "my skills/<i>")
    return path


def test_an_engineer_runs_the_tool_hides_a_recording_and_finds_the_flaw(skill, report):
    def tool():
        return page.evaluate(
            "[...'xyz'].map(name => space.data.find(trace => trace.meta === 'tool')[name][0])"
        )

    def hidden():
        script = "plot.data.filter(trace => trace.visible === false).map(trace => trace.meta)"
        return [set(page.evaluate(script.replace("plot", plot))) for plot in ("space", "curves")]

    with opened(report) as page:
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
        assert hidden() == [set(), set()]
        assert page.evaluate("space.data.slice(0, 3).map(t => t.opacity)") == [0.3, 0.3, 1]
        assert page.evaluate("curves.layout.shapes[1].x1") > 2

        assert page.locator("#recordings label").last.text_content() == HOSTILE
        assert HOSTILE in page.inner_text(".finding")
        assert page.inner_text(".command").startswith("riem-lfd edit 'my skills/<i>' --trim '<img")
        assert CLOSING in page.locator("#curves .annotation-text").all_text_contents()
        assert page.inner_text(".finding").startswith("Fault 1.")
        assert "Fault 1" in page.locator("#space .annotation-text").all_text_contents()
        assert page.locator("#manifold .hm image, #losses .js-line").count() == 4
        assert (page.inner_text("h1"), page.locator("script").count()) == ("<i>", 3)


def camera(page):
    """Return the camera's eye and centre, once it has come to rest."""
    script = """async () => {
        for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
        await new Promise(done => setTimeout(done, 200));
        const { eye, center } = space._fullLayout.scene._scene.getCamera();
        return [eye, center].map(({ x, y, z }) => [x, y, z]);
    }"""
    before, now = np.inf, np.array(page.evaluate(script))
    while np.abs(now - before).max() > 1e-6:
        before, now = now, np.array(page.evaluate(script))
    return now


def point_at(page, plot):
    """Move the mouse into a plot, and return where it is."""
    page.locator("#motion").evaluate("heading => heading.scrollIntoView()")
    box = page.locator(plot).bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    return x, y


def zoom(page, notches):
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100 * notches)
    page.keyboard.up("Control")


def drag(page, x, y, button="left"):
    page.mouse.down(button=button)
    page.mouse.move(x, y, steps=4)
    page.mouse.up(button=button)


def test_the_wheel_scrolls_the_page_and_the_controls_keep_a_zoom_and_a_turn(report):
    with opened(report) as page:
        point_at(page, "#space")
        first, top = camera(page), page.evaluate("scrollY")
        page.mouse.wheel(0, 100)
        page.wait_for_function("top => scrollY > top", arg=top)
        np.testing.assert_allclose(camera(page), first, atol=1e-6)

        _, y = point_at(page, "#space")
        zoom(page, 1)
        zoomed = camera(page)
        assert np.abs(zoomed - first).max() > 0.01
        page.fill("#slider", "100")
        np.testing.assert_allclose(camera(page), zoomed, atol=1e-6)

        point_at(page, "#space")
        drag(page, 1200, y)  # which ends outside the view
        turned = camera(page)
        assert np.abs(turned - zoomed).max() > 0.1
        page.fill("#slider", "200")
        page.get_by_label("demo_1.csv").uncheck()
        np.testing.assert_allclose(camera(page), turned, atol=1e-6)


def test_after_back_the_controls_agree_with_the_plots(report):
    with opened(report) as page:
        page.fill("#slider", "300")
        page.get_by_label("demo_1.csv").uncheck()
        page.goto("about:blank")
        page.go_back()
        page.wait_for_selector("body[data-drawn]")
        camera(page)
        shown = page.evaluate("space.data[1].visible !== false")
        assert page.get_by_label("demo_1.csv").is_checked() == shown
        times = "JSON.parse(document.getElementById('data').textContent).plan.times"
        assert page.evaluate(f"{times}[slider.value] === curves.layout.shapes[0].x0")


def test_show_where_brings_back_a_place_and_a_time_that_were_out_of_view(report):
    def pixels_from_the_middle():
        camera(page)
        return page.evaluate("""() => {
            const label = space.querySelector("[data-unformatted='Fault 1']");
            const [a, b] = [label, space].map(node => node.getBoundingClientRect());
            return Math.hypot(a.left + a.right - b.left - b.right, 2 * a.y - b.top - b.bottom) / 2;
        }""")

    with opened(report) as page:
        x, y = point_at(page, "#curves")
        drag(page, x + 100, y + 2)
        assert page.evaluate("curves.layout.xaxis.range[0]") > 3
        x, y = point_at(page, "#space")
        zoom(page, 10)
        for _ in range(5):  # how far one drag pans depends on how many frames are drawn
            if pixels_from_the_middle() <= 250:
                page.mouse.move(x, y)
                drag(page, x + 300, y + 200, "right")
        assert pixels_from_the_middle() > 250

        page.locator("button[data-finding]").first.click()
        assert pixels_from_the_middle() < 150
        view = page.locator("#space").bounding_box()
        assert 0 <= view["y"] <= 768 - view["height"]
        assert page.evaluate("curves.layout.xaxis.range[0] <= curves.layout.shapes[1].x0")


def test_the_keyboard_copies_the_command(report):
    with opened(report) as page:
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        page.get_by_role("button", name="Copied").wait_for()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied == page.locator(".command").first.text_content()


LABELS_ARE_APART = """() => [space, curves].every(plot => {
    const boxes = [...plot.querySelectorAll(".annotation-text")]
        .map(t => t.getBoundingClientRect());
    return boxes.length >= 4 && boxes.every((a, k) => boxes.slice(0, k).every(b =>
        a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top));
})"""


def test_labels_stay_apart_and_a_steady_tilt_does_not_fill_its_row(tmp_path):
    model = slotting().model
    keys = tuple(replace(key, name=f"{key.name} of the long task") for key in model.task.stages)
    save_report(Skill(replace(model, task=replace(model.task, stages=keys))), tmp_path / "a.html")
    with opened(tmp_path / "a.html") as page:
        page.wait_for_function(LABELS_ARE_APART)
        x, y = point_at(page, "#space")
        drag(page, x + 150, y + 60)
        page.set_viewport_size({"width": 1000, "height": 768})
        camera(page)
        page.wait_for_function(LABELS_ARE_APART)

        assert page.evaluate("Math.max(...curves.data.findLast(t => t.yaxis === 'y3').y)") < 1
        assert page.evaluate("curves.layout.yaxis3.range[1]") >= 10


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
    assert "on slot" in page
    assert [thing["name"] for thing in data["objects"]] == ["part", "slot"]
    grasp = slotting().key_poses[1].pose[:3]
    assert np.linalg.norm(grasp - data["objects"][0]["position"]) == pytest.approx(0.03, abs=0.002)
    for motion in (*data["recordings"], data["plan"]):
        assert np.linalg.norm(motion["positions"] - grasp, axis=1).min() < 0.003
    assert min(data["plan"]["room"]) < 3 < 15 < max(data["plan"]["room"])


def test_the_stages_come_first_and_the_part_goes_with_the_tool_in_each_scene(tmp_path):
    def bodies():
        trace = page.evaluate("scenery.data.find(trace => trace.meta === 'bodies')")
        return dict(zip(trace["text"], np.transpose([trace[axis] for axis in "xyz"]), strict=True))

    save_report(slotting(), tmp_path / "page.html")
    with opened(tmp_path / "page.html") as page:
        stages = page.inner_text("h1 + #stages")
        assert "on slot" in stages and "part is in place" in stages and "agree within" in stages
        for k, demo in enumerate(slotting().model.recordings[:2]):
            page.select_option("#scene-choice", index=k)
            page.fill("#scene-slider", "0")
            np.testing.assert_allclose(bodies()["part"], demo.objects["part"][0, :3], atol=0.002)
            page.fill("#scene-slider", page.get_attribute("#scene-slider", "max"))
            np.testing.assert_allclose(bodies()["part"], demo.objects["part"][-1, :3], atol=0.004)


def test_the_recordings_force_has_a_row(tmp_path):
    save_report(wiping(), tmp_path / "page.html")
    with opened(tmp_path / "page.html") as page:
        assert "Contact force, N" in page.locator("#curves .annotation-text").all_text_contents()
        forces = page.evaluate("JSON.parse(data.textContent).recordings[0].force")
    assert forces[0] < 2 and max(forces) > 15
