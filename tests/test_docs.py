import re
import shlex
from pathlib import Path

import click
import pytest

from relay_node.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_CODE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def prose_of(page):
    return _CODE.sub("", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_picture_leads_somewhere(page):
    def leads_somewhere(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r'(?:\]\(|src=")(?!https://)([^)"]+)', prose_of(page))

    assert [link for link in links if not leads_somewhere(link)] == []


def test_every_example_uses_commands_and_options_that_exist():
    blocks = [block for page in PAGES for block in _CODE.findall(page.read_text())]
    examples = re.findall(r"^relay-node (.+)", "".join(b for b in blocks if b.startswith("```sh")), re.MULTILINE)

    assert examples
    for example in examples:
        command, words = cli, shlex.split(example.partition(" | ")[0], comments=True)
        while isinstance(command, click.Group) and (words or not command.invoke_without_command):
            command = command.get_command(click.Context(command), words.pop(0))
        assert command, example
        _, left_over, _ = command.make_parser(click.Context(command)).parse_args(words)
        assert left_over == [], example
