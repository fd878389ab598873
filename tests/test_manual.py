"""The manual's links lead somewhere, and its Python example runs."""

import re
import shutil
from pathlib import Path

import pytest

from romnet.method.settings import Simplified, Training

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", text(page))

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in text("README.md")] == []


def test_every_training_setting_is_documented():
    names = {*Training.model_fields, *Simplified.model_fields} - {"simplified"}

    assert {name for name in names if f"| `{name}` |" not in text("docs/training.md")} == set()


def test_the_python_example_runs(tiny_study, tmp_path, monkeypatch):
    for name in "bar.vtu", "steel.csv":
        shutil.copy(tiny_study.with_name(name), tmp_path)
    shutil.copy(tiny_study, tmp_path / "study.toml")
    monkeypatch.chdir(tmp_path)
    names = {}

    exec(re.search(r"```python\n(.*?)```", text("docs/commands.md"), re.S)[1], names)

    assert names["prediction"].damage[:4].max() == pytest.approx(names["truth"].damage.max(), 0.05)
    assert (tmp_path / "prediction.npz").exists()
