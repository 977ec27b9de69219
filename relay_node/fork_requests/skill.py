"""The skill that tells agents how to ask."""

from pathlib import Path

from relay_node.profiles.layers import SKILLS, LayerFolder
from relay_node.storage.home import Home, write_private
from relay_protocol.messages import Skill

_TEXT = Path(__file__).with_name("SKILL.md")


def install_skill(home: Home) -> list[Skill]:
    """In the home, since a harness that outlasts an upgrade would lose it from among the code."""
    file, text = home.built_in_folder / SKILLS / "ask-for-forks" / _TEXT.name, _TEXT.read_bytes()
    if not file.is_file() or file.read_bytes() != text:
        write_private(file, text)
    return LayerFolder("common", None, home.built_in_folder).read().skills
