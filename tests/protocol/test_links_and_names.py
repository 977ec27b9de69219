import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay_protocol import RelayError, names
from relay_protocol.links import PairingLink

LINK = PairingLink("https://relay.example.com/base", bytes(range(32)), "t" * 22)
TEXT = LINK.format()


@pytest.mark.parametrize("pasted", [TEXT, f" {TEXT}\r\n", f"<{TEXT}>", f'"{TEXT}"', f"{TEXT[:60]}\n  {TEXT[60:]}"])
def test_a_link_is_read_however_it_was_pasted(pasted):
    assert PairingLink.parse(pasted) == LINK


@pytest.mark.parametrize("pasted", ["", TEXT[:-1], TEXT.partition("#")[0], TEXT.replace("https", "file")])
def test_what_is_no_whole_link_says_how_to_get_one(pasted):
    with pytest.raises(RelayError, match="relay-node pair"):
        PairingLink.parse(pasted)


def test_the_token_is_only_in_the_fragment():
    assert LINK.token not in TEXT.partition("#")[0] + repr(LINK)


def test_spellings_of_one_name_are_equal():
    assert {names.folded(name) for name in ("Café", " @CAFÉ ", "cafe\u0301")} == {"café"}


@given(st.text())
def test_a_name_made_from_any_title_is_valid_or_empty(title):
    name = names.agent_name_from(title)

    assert name == "" or names.is_agent_name(name)
