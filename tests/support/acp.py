"""Agents that speak the Agent Client Protocol, on a throwaway computer. All that they and the node say is kept."""

import functools
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema

from fakes.computer import NODE_OPTIONS, SHORT_LIVED, Computer
from fakes.wire import parse_lines
from relay_node.harnesses import Harnesses
from relay_node.storage.settings import Settings
from tests.support.nodes import HARNESS_CLIS

FAKE = "acme"
REAL = {cli: HARNESS_CLIS / "node_modules/.bin" / cli for cli in ("opencode", "gemini")}
ALL = (FAKE, *REAL)
EVERY_ABILITY = "load fork images models asking"
SCHEMA = HARNESS_CLIS / "node_modules/@agentclientprotocol/sdk/schema/v1/schema.unstable.json"
NOT_IN_THE_SCHEMA = "session/set_model"  # It has left the protocol, and is how Gemini CLI still changes its model.
OTHER_MODEL = {FAKE: "claude-sonnet-4-6", "opencode": "mock/claude-sonnet-4-6", "gemini": "gemini-2.5-pro"}
OFFLINE = {
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:9"),
    "NO_PROXY": "127.0.0.1,localhost",
    "METADATA_SERVER_DETECTION": "none",  # Or, with no key, Gemini CLI asks whether it runs in Google's cloud.
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
}
_FAKE_CODE = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); import fakes.acp.__main__"


def settings_for(name=FAKE, abilities=EVERY_ABILITY, asks_first=True):
    """For the node's config.toml, after its plain keys."""
    command = f'command = ["{FAKE}", "--acp"]\nenv.ACME_ABILITIES = "{abilities}"'
    return f"\n[acp.{name}]\n{command}\nasks_first = {json.dumps(asks_first)}\n"


def settings_if_installed(computer):
    return settings_for() if (computer.bin / FAKE).exists() else ""


def install(computer, cli, model_url, *, tapped=True):
    """Untapped, a real one is on the PATH as npm puts it there."""
    if cli == FAKE:
        computer.env["ACME_URL"] = model_url
        return _tap(computer, cli, [sys.executable, "-ISc", _FAKE_CODE], "1.0.0")
    assert REAL[cli].exists(), f"Run ./run test once to install {cli}"
    computer.env |= OFFLINE
    {"opencode": _set_up_opencode, "gemini": _set_up_gemini}[cli](computer, model_url)
    if not tapped:
        return (computer.bin / cli).symlink_to(REAL[cli])
    version = json.loads((REAL[cli].resolve().parents[1] / "package.json").read_text())["version"]
    if cli == "gemini":
        computer.env["NODE_COMPILE_CACHE"] = str(HARNESS_CLIS / "node_modules/.cache/compiled")
        return _tap(
            computer, cli, [shutil.which("node"), *NODE_OPTIONS[1:], *SHORT_LIVED, REAL[cli].resolve()], version
        )
    computer.env["BUN_JSC_useDFGJIT"] = "0"  # It never earns back what optimising its code costs.
    return _tap(computer, cli, [REAL[cli]], version)


def log_out(computer, cli):
    if cli == FAKE:
        _write(computer.home / ".acme/fake.json", {"logged_out": True})
    elif cli == "gemini":
        del computer.env["GEMINI_API_KEY"], computer.env["GOOGLE_GEMINI_BASE_URL"]
        _write(file := settings_files(computer)[1], json.loads(file.read_bytes()) | {"security": {}})
    elif cli == "opencode":
        only = {"enabled_providers": ["anthropic"]}  # Or it falls back on a free model.
        _write(settings_files(computer)[0], {"model": "anthropic/claude-sonnet-4-6", **only})


def settings_files(computer):
    return [computer.home / ".config/opencode/opencode.json", computer.home / ".gemini/settings.json"]


def converse(computer, cli, *prompts, **choices):
    """As a person does in a terminal, with any harness. Return the conversation's id."""
    if cli not in REAL:
        return Computer.converse(computer, cli, *prompts, **choices)
    cwd, id = choices.pop("cwd", computer.project), None
    env = computer.env | {"GEMINI_CLI_NO_RELAUNCH": "true", "PWD": str(cwd)}
    flags = [f"--{key.replace('effort', 'variant')}={value}" for key, value in choices.items() if value]
    for prompt in prompts:
        if cli == "opencode":
            argv = [
                "run",
                "--format=json",
                *flags,
                *([f"--session={id}"] if id else ()),
                *prompt.split(" "),
            ]  # Or it adds quotes.
        else:
            argv = ["--skip-trust", "--output-format=json", *flags, *([f"--resume={id}"] if id else ()), "-p", prompt]
        done = subprocess.run([computer.bin / cli, *argv], cwd=cwd, env=env, input="", capture_output=True, text=True)
        found = re.search(r'"(?:sessionID|session_id)": ?"([\w-]+)"', done.stdout)
        assert found, done
        id = found[1]
    return id


def transcripts(computer, cli):
    """OpenCode's are no files, so these only name them. Each start of Gemini CLI leaves an empty one for the next."""
    history = Harnesses(computer.env, Settings()).of_agent(cli).history
    return {found.path for found in history.scan() if cli != "gemini" or _has_a_reply_or_prompt(found.path)}


def _has_a_reply_or_prompt(chat):
    return any("content" in each and "<session_context>" not in str(each) for each in parse_lines(chat.read_bytes()))


def has_answered_a_prompt(computer):
    return any(b'"stopReason"' in file.read_bytes() for file in computer.bin.glob("*.heard"))


def check_messages(computer):
    """Hold each message, both ways, to the published schema. Return those that the node sent."""
    from_node = []
    for file in computer.bin.glob("*.sent"):
        sent, heard = (parse_lines(each.read_bytes()) for each in (file, file.with_suffix(".heard")))
        for messages, others in ((sent, heard), (heard, sent)):
            methods = {each["id"]: each["method"] for each in others if "method" in each and "id" in each}
            for message in messages:
                _check(message, methods)
        from_node += sent
    return from_node


def _check(message, methods):
    assert message["jsonrpc"] == "2.0", message
    method = message.get("method") or methods[message["id"]]
    if "error" in message:
        _validator("Error").validate(message["error"])
    elif not method.startswith("_") and method != NOT_IN_THE_SCHEMA:  # Extensions begin so.
        kinds = "Response" if "result" in message else "Request" if "id" in message else "Notification"
        [name] = (
            name for name, each in _definitions().items() if each.get("x-method") == method and name.endswith(kinds)
        )
        _validator(name).validate(message.get("params", message.get("result")))


@functools.cache
def _definitions():
    return json.loads(SCHEMA.read_bytes())["$defs"]


@functools.cache
def _validator(name):
    return jsonschema.Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": _definitions()})


def _tap(computer, cli, argv, version):
    command, log = f'exec {shlex.join(map(str, argv))} "$@"', shlex.quote(str(computer.bin / cli))
    tapped = f"{command} < <(exec tee {log}.$$.sent) > >(exec tee {log}.$$.heard)"
    lines = [
        "#!/usr/bin/env bash",
        f'[ "$*" != --version ] || {{ echo {version}; exit; }}',
        f'case " $* " in *" acp "* | *" --acp "*) {tapped};; esac',
        command,
    ]
    (computer.bin / cli).write_text("\n".join(lines))
    (computer.bin / cli).chmod(0o755)


def _write(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(value))


def _set_up_opencode(computer, url):
    file = settings_files(computer)[0]
    efforts = {effort: {"reasoningEffort": effort} for effort in ("low", "high")}
    model = {"reasoning": True, "variants": efforts, "modalities": {"input": ["text", "image"], "output": ["text"]}}
    mock = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1", "apiKey": "unused"}}
    mock["models"] = dict.fromkeys(("mock-model", "claude-sonnet-4-6"), model)
    chosen = {"model": "mock/mock-model", "enabled_providers": ["mock"], "provider": {"mock": mock}}
    _write(file, {"$schema": "https://opencode.ai/config.json", **chosen})
    # As after its first start with a network.
    file.with_name("node_modules").mkdir()
    _write(file.with_name("package-lock.json"), {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})


def _set_up_gemini(computer, url):
    computer.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}
    quiet = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
    _write(settings_files(computer)[1], {"security": {"auth": {"selectedType": "gemini-api-key"}}, **quiet})
