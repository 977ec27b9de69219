"""When a tool needs the user's leave. Commands are judged far more crudely than by the real CLI."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from fakes.wire import Json

MODES = ("acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "plan")
INTERACTIVE_TOOLS = ("AskUserQuestion", "ExitPlanMode")
READS = re.compile(r"(cat|echo|false|git (diff|log|status)|grep|head|ls|pwd|sleep|tail|true|wc)( [^$`>]*)?")
EDITS = re.compile(r"(cp|mkdir|mv|rm|touch) [^$`]*|echo [^$`]*>[^$`]*")
REDIRECT = re.compile(r""">+ *("[^"]+"|'[^']+'|(?!/dev/null)[^\s;&|>]+)""")
EDIT_RULE = re.compile(r"Edit\(/(/.*?)(?:/\*\*)?\)")
ACCEPT_EDITS = {"type": "setMode", "mode": "acceptEdits", "destination": "session"}


@dataclass
class Permissions:
    mode: str
    plan_file: Path
    rules: list[Json] = field(default_factory=list)
    folders: list[Path] = field(default_factory=lambda: [Path.cwd()])
    launched: Json = field(default_factory=dict)  # The `permissions` of `--settings`.

    def denies(self, tool: str, arguments: Json) -> bool:
        redirects = REDIRECT.findall(arguments.get("command", ""))
        paths = [arguments["file_path"]] if tool == "Write" else redirects
        return any(self._has_edit_rule("deny", Path(path.strip("'\"")).resolve()) for path in paths)

    def suggestions(self, tool: str, arguments: Json) -> list[Json] | None:
        """Return None if the call may go ahead, or else the updates to suggest along with the question."""
        if tool in INTERACTIVE_TOOLS:
            return []
        if tool == "Agent" or self.mode == "bypassPermissions" or self._has_rule(tool, arguments.get("command", "")):
            return None
        if tool == "Bash":
            return self._for_command(arguments["command"])
        path = Path(arguments["file_path"])
        if path == self.plan_file or self._may_edit(path):
            return None
        return [] if self.mode == "plan" else [ACCEPT_EDITS]

    def _for_command(self, command: str) -> list[Json] | None:
        steps = [step.strip() for step in re.split(r"[;&|]+", command)]
        changes = [step for step in steps if not READS.fullmatch(step)]
        only_edits = all(EDITS.fullmatch(step) for step in changes)
        targets = [Path(path.strip("'\"")).resolve() for path in REDIRECT.findall(command)]
        if not changes or (only_edits and self.mode == "acceptEdits" and all(map(self._may_edit, targets))):
            return None
        if "$" in command:
            return []
        rule = {"toolName": "Bash", "ruleContent": command}
        add_rule = {"type": "addRules", "rules": [rule], "behavior": "allow", "destination": "localSettings"}
        add_folder = {"type": "addDirectories", "directories": [str(Path.cwd())], "destination": "session"}
        return [add_rule, add_folder, ACCEPT_EDITS] if only_edits else [add_rule]

    def _may_edit(self, path: Path) -> bool:
        inside = self.mode == "acceptEdits" and any(map(path.is_relative_to, self.folders))
        return inside or self._has_edit_rule("allow", path)

    def _has_edit_rule(self, kind: str, path: Path) -> bool:
        rules = (EDIT_RULE.fullmatch(rule) for rule in self.launched.get(kind, ()))
        return any(path.is_relative_to(re.sub(r"\\(.)", r"\1", rule[1])) for rule in rules if rule)

    def _has_rule(self, tool: str, command: str) -> bool:
        patterns = [rule.get("ruleContent") or "*" for rule in self.rules if rule["toolName"] == tool]
        return any(command.startswith(p.rstrip(" :*")) if p.endswith("*") else command == p for p in patterns)
