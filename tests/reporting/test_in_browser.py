import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from boxes import box

import romnet
from romnet.reporting.page import Section, write_page
from romnet.reporting.part import part_figure

MARKUP = "</script><script>alert(1)</script><b>&amp;"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--enable-unsafe-swiftshader"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@contextmanager
def opened(browser, path):
    """Fails on any error, dialog, lost WebGL context or request but that for the page itself."""
    page, trouble, requests = browser.new_page(viewport={"width": 1000, "height": 800}), [], []
    page.set_default_timeout(120_000)
    page.on("console", lambda m: (m.type == "error" or "LOST" in m.text) and trouble.append(m.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.wait_for_function("() => !document.querySelector('.figure:not([data-drawn])')")
    yield page
    assert page.locator(".no-webgl").count() == 0
    assert trouble == []
    assert requests == [path.as_uri()]
    page.close()


def test_the_report_works_offline_and_shows_names_as_text(browser, tiny_model, tmp_path):
    problem = tiny_model.study.problem
    problem = replace(
        problem,
        mesh=replace(problem.mesh, node_sets={f"<script>{MARKUP}": np.arange(2)}),
        materials=(replace(problem.materials[0], name=MARKUP),),
    )
    model = replace(tiny_model, study=replace(tiny_model.study, name=MARKUP, problem=problem))
    romnet.report(model, output=tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        assert page.title() == page.inner_text("h1") == f"Training report: {MARKUP}"
        assert {f"<script>{MARKUP}", f"Material {MARKUP}"} <= set(
            page.locator("td").all_inner_texts()
        )
        assert page.locator(".gl-container canvas").count() == 4
        assert page.locator(".figure").count() >= len(romnet.figures(model))

        part = page.locator(".figure").first
        part.locator(".updatemenu-button").last.click()
        best = romnet.figures(model)["samples"].layout.updatemenus[0].buttons[-1].args[0]
        drawn = part.evaluate("box => box._fullData.map(trace => Array.from(trace.intensity))")
        np.testing.assert_array_equal(drawn, best["intensity"])

        eyes = "box => ['scene', 'scene2', 'scene3'].map(s => box.layout[s].camera.eye.x)"
        before = part.evaluate(eyes)[0]
        canvas = part.locator("canvas").nth(1)
        canvas.drag_to(canvas, target_position={"x": 40, "y": 200}, force=True)
        after = part.evaluate(eyes)
        assert after == pytest.approx([after[1]] * 3) and after[0] != pytest.approx(before)


def test_every_text_of_a_page_stays_text(browser, tmp_path):
    mesh = box("hex8", (1, 1, 1))
    figure = part_figure(mesh, {"x": mesh.xyz[:, 0], MARKUP: 7 * mesh.xyz[:, 1]})
    section = Section(MARKUP, MARKUP, [figure], [[MARKUP], [MARKUP]], [(MARKUP,) * 3])
    write_page(tmp_path / "page.html", MARKUP, [section])
    with opened(browser, tmp_path / "page.html") as page:
        # The title, the link, the heading, the text, a tile's three, two cells and a button.
        assert page.inner_text("body").count(MARKUP) == 10
        page.locator(".updatemenu-button").last.click()
        assert page.locator(".figure").evaluate("box => box.layout.coloraxis.cmax") == 7
