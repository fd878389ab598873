"""The manual's links lead somewhere, and what its text names exists."""

import re

import pytest
from manual.blocks import NOT_RUN, PAGES, ROOT, Reader

from romnet.cli.arguments import _parsers
from romnet.method.settings import Simplified, Training

COMMANDS = _parsers()[1]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"```.*?```", "", (ROOT / page).read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def flags(command):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", command))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


@every_page
def test_the_commands_and_files_in_the_text_exist(page):
    for code in re.findall(r"`([^`]+)`", prose(page)):
        if match := re.match(r"romnet ([a-z]+)", code):
            assert flags(code) <= flags(COMMANDS[match[1]].format_help()), code
        elif code.startswith(tuple(NOT_RUN)):
            Reader().command(code)
        elif re.fullmatch(r"(tests|examples|benchmarks)/[\w/.-]*", code):
            assert (ROOT / code).exists()


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in prose("README.md")] == []


def test_every_option_is_documented():
    documented = flags(" ".join(page.read_text("utf-8") for page in PAGES)) | {"-h", "--output"}

    assert flags(" ".join(c.format_help() for c in COMMANDS.values())) - documented == set()


def test_every_training_setting_is_documented():
    names = {*Training.model_fields, *Simplified.model_fields} - {"simplified"}

    assert {name for name in names if f"| `{name}` |" not in prose("docs/training.md")} == set()
