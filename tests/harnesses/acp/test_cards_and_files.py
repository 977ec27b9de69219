"""The rules and the readers, where the real programs would be slow to bring to the case."""

import json
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest
from msgspec import convert, to_builtins

from relay_node.git.guarded import has_guarded_name
from relay_node.harnesses import Harnesses
from relay_node.harnesses.acp.opencode.tools import OpenCodeTools
from relay_node.harnesses.acp.protocol import Call, PermissionRequest
from relay_node.harnesses.acp.rights import Request, Rights, judge
from relay_node.harnesses.edits import Proposal
from relay_node.harnesses.grants import Grants
from relay_node.harnesses.session import Launch
from relay_node.profiles.profile import Profile
from relay_node.storage.settings import Settings
from relay_protocol.messages import AnswerParams
from tests.support import acp

PATCH = """*** Begin Patch
*** Add File: new.txt
+fresh
*** Update File: a.txt
*** Move to: b.txt
@@ one
 two
-three
+3
*** Delete File: old.txt
*** End Patch"""


def proposal_for(call, cwd):
    return Proposal(tuple(OpenCodeTools().changes(call, cwd)))


def test_a_patch_of_several_files_has_a_true_card(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"one\r\ntwo\r\nthree\r\n")
    (tmp_path / "old.txt").write_text("gone\n")

    ask = proposal_for(Call("1", name="apply_patch", raw_input={"patchText": PATCH}), tmp_path).card().ask

    files = [(Path(file.path).name, file.action, file.added, file.removed) for file in ask.files]
    assert files == [("old.txt", "delete", 0, 1), ("a.txt", "move", 1, 1), ("new.txt", "create", 1, 0)]
    assert " two\r\n-three\r\n+3\r" in ask.diff


@pytest.mark.parametrize(
    ("level", "path", "outcome"),
    [
        ("edit", "src/a.py", "allowed"),
        *(("edit", path, "asked") for path in ("../b", "out/b", "twin", ".git/config", "sub/.OpenCode/plugins/a.js")),
        *((level, "../source/a.py", "refused") for level in ("ask", "full")),
    ],
)
def test_only_an_ordinary_file_of_its_own_is_edited_unasked(tmp_path, level, path, outcome):
    (cwd := tmp_path / "own").mkdir()
    (cwd / "out").symlink_to(tmp_path)
    (tmp_path / "elsewhere").touch()
    (cwd / "twin").hardlink_to(tmp_path / "elsewhere")
    launch = Launch("a", "", tmp_path, cwd, Profile(level), None, off_limits=(str(tmp_path / "source"),))
    call = Call("1", name="write", kind="edit", raw_input={"filePath": path, "content": ""})

    verdict = judge(proposal_for(call, cwd), call, launch)

    assert ("allowed" if verdict.allowed else "refused" if verdict.refusal else "asked") == outcome


def test_a_call_that_repeats_an_allowed_id_is_asked_about_afresh(tmp_path):
    def request(id, name, command):
        call = Call("call_0", name=name, kind="execute", raw_input={"command": command})
        return Request(id, convert({"toolCall": to_builtins(call), "options": options}, PermissionRequest))

    options, asked = [{"optionId": "once", "kind": "allow_once"}], []
    listener = SimpleNamespace(asked=lambda key, ask: asked.append((key, ask.detail)))
    rights = Rights(OpenCodeTools(), Launch("a", "", tmp_path, tmp_path, Profile("ask"), None), listener, Grants(), "/")

    rights.opened(request(1, "bash", "ls"))
    rights.answer(asked[0][0], AnswerParams("1", "allow"))
    [for_its_own_rule] = rights.opened(request(2, None, "ls"))

    assert for_its_own_rule["result"]["outcome"]["optionId"] == "once"
    assert (rights.opened(request(3, "bash", "rm a")), [detail for _, detail in asked]) == ([], ["ls", "rm a"])


def test_both_programs_settings_are_guarded():
    guarded = (b"opencode.json", b"sub/opencode.jsonc", b".opencode/agent/a.md", b".gemini/settings.json")
    assert ([has_guarded_name(path) for path in guarded], has_guarded_name(b"gemini.py")) == ([True] * 4, False)


def test_a_change_to_the_persons_opencode_settings_makes_a_prepared_fork_stale(computer, model):
    acp.install(computer, "opencode", model.url)
    opencode = Harnesses(computer.env, Settings())["opencode"]
    before = opencode.start_files.stamp(opencode.program.homes[0], computer.project)

    acp.settings_files(computer)[0].write_text('{"permission": {"bash": "deny"}}')

    assert opencode.start_files.stamp(opencode.program.homes[0], computer.project) != before


async def test_geminis_file_is_read_as_it_would_load_it(tmp_path):
    def said(id, type, text):
        return {"id": id, "type": type, "content": [{"text": text}], "timestamp": "2026-01-01T00:00:00Z"}

    summary = "<state_snapshot>It was about herons.</state_snapshot>"
    lines = [
        {"sessionId": "12345678-abcd", "projectHash": "0"},
        *(said("1", "user", "compacted away"), said("2", "user", "first"), said("3", "gemini", "a secret")),
        *(said("4", "user", "undone"), said("5", "gemini", "undone too"), {"$rewindTo": "4"}),
        said("6", "user", summary),
        {"$patch": {"updates": [{"id": "3", "content": "masked"}], "removeIds": ["1"], "orderIds": ["6", "2", "3"]}},
        {"$patch": {"updates": 7}},
        said("7", "info", "only for the screen"),
        {"$set": {"summary": "Herons"}},
    ]
    (chats := tmp_path / ".gemini/tmp/project/chats").mkdir(parents=True)
    (chats.parent / ".project_root").write_text("/project")
    (chats / "session-2026-12345678.jsonl").write_text("\n".join(map(json.dumps, lines)) + '\n{"torn":')
    gemini = Harnesses({"HOME": str(tmp_path)}, Settings())["gemini"]

    def read():
        [transcript] = gemini.history.scan()
        return gemini.history.summarize(transcript), list(gemini.converter.read(transcript, None))

    found, remembered = await anyio.to_thread.run_sync(read)

    assert (found.cwd, found.title, found.first_prompt, found.last_words) == ("/project", "Herons", "first", "masked")
    assert [(entry.role, entry.text) for entry in remembered] == [
        ("assistant", "masked"),
        ("user", "first"),
        ("summary", summary),
    ]


@pytest.mark.parametrize("cli", acp.REAL)
async def test_one_that_is_installed_later_is_found_and_its_version_is_read_without_starting_it(computer, model, cli):
    harnesses = Harnesses(computer.env, Settings())
    assert (harnesses[cli].program.installed, cli in list(harnesses)) == (False, False)
    acp.install(computer, cli, model.url, tapped=False)

    program = dict(harnesses)[cli].program

    assert await program.version() == program.versions.newest_tested
    assert not (computer.home / ".local").exists()
