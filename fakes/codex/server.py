"""The app-server's methods."""

import json
import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from fakes import runtime
from fakes.codex import history, rpc
from fakes.codex.rpc import Refused
from fakes.codex.settings import Settings, repository_of
from fakes.codex.store import Store
from fakes.codex.thread import Thread
from fakes.codex.turn import Turn
from fakes.faults import Faults
from fakes.wire import Json, new_uuid7, timestamp

MODELS = ("gpt-6.3-astra", "gpt-6.2-sol", "gpt-5.5")  # As with the real one, the configured model is not listed.
EFFORTS = ("low", "medium", "high", "xhigh")
ALWAYS_IN_CONFIG = ("model", "model_provider", "model_reasoning_effort", "sandbox_mode", "approval_policy")
EXPERIMENTAL = {
    "thread/backgroundTerminals/clean",
    "thread/fork.beforeTurnId",
    "thread/settings/update",
    "turn/start.collaborationMode",
}


class AppServer:
    def __init__(self, home: Path, version: str, faults: Faults, overrides: Json) -> None:
        self._overrides = overrides
        self._skill_roots: list[Path] = []
        self._home = home
        self._version = version
        self._faults = faults
        self._store = Store(home)
        self._client: str | None = None
        self._experimental = False
        self._threads: dict[str, Thread] = {}
        self._turns: dict[str, Turn] = {}  # The latest of each thread.
        self._methods: dict[str, Callable[[Json], Json | None]] = {
            "initialize": self._initialize,
            "account/read": lambda _: {"account": None, "requiresOpenaiAuth": faults.logged_out},
            "config/read": lambda _: {"config": dict.fromkeys(ALWAYS_IN_CONFIG) | self._config(), "origins": {}},
            "model/list": lambda _: {"data": [_describe_model(model) for model in MODELS], "nextCursor": None},
            "skills/extraRoots/set": self._set_skill_roots,
            "thread/start": self._start,
            "thread/resume": self._resume,
            "thread/fork": self._fork,
            "thread/name/set": self._set_name,
            "thread/inject_items": self._inject_items,
            "thread/settings/update": lambda params: self._loaded(params).change_settings(params),
            "thread/turns/list": self._list_turns,
            "thread/archive": self._archive,
            "thread/delete": self._delete,
            "thread/backgroundTerminals/clean": lambda params: runtime.kill_commands(self._loaded(params).id),
            "thread/compact/start": self._compact,
            "turn/start": self._start_turn,
            "turn/steer": self._steer,
            "turn/interrupt": lambda params: self._expected_turn(params, "turnId", "interrupt").interrupt(),
        }

    def handle(self, method: str, params: Json) -> Json:
        if method not in self._methods:
            raise Refused(f"Invalid request: unknown variant `{method}`, expected one of {', '.join(self._methods)}")
        if (self._client is None) != (method == "initialize"):
            raise Refused("Already initialized" if self._client else "Not initialized")
        for feature in (method, *(f"{method}.{key}" for key, value in params.items() if value is not None)):
            if feature in EXPERIMENTAL and not self._experimental:
                raise Refused(f"{feature} requires experimentalApi capability")
        try:
            return self._methods[method](params) or {}
        except KeyError as error:
            raise Refused(f"Invalid request: missing field `{error.args[0]}`") from error

    def _initialize(self, params: Json) -> Json:
        self._client = params["clientInfo"]["name"]
        self._experimental = bool((params.get("capabilities") or {}).get("experimentalApi"))
        platform = {"platformFamily": "unix", "platformOs": "linux"}
        return {"userAgent": f"{self._client}/{self._version} (fake)", "codexHome": str(self._home), **platform}

    def _config(self) -> Json:
        path = self._home / "config.toml"
        return (tomllib.loads(path.read_text()) if path.exists() else {}) | self._overrides

    def _set_skill_roots(self, params: Json) -> None:
        self._skill_roots[:] = map(Path, params["extraRoots"])

    def _defaults(self) -> Settings:
        return Settings.from_config(self._config())

    # Threads

    def _start(self, params: Json) -> Json:
        thread = self._create(self._defaults().for_thread(params), params, [], {})
        if thread.settings.sandbox != "read-only" and (repository := repository_of(thread.settings.cwd)):
            self._trust(repository)
        return self._announce(thread, params)

    def _trust(self, repository: Path) -> None:
        """Codex edits the person's own configuration here, unasked."""
        if str(repository) not in self._config().get("projects", {}):
            with (self._home / "config.toml").open("a") as config:
                config.write(
                    f'\n[projects.{json.dumps(str(repository), ensure_ascii=False)}]\ntrust_level = "trusted"\n'
                )

    def _resume(self, params: Json) -> Json:
        thread_id = params["threadId"]
        path = self._store.find_unarchived(thread_id)
        if thread_id not in self._threads:
            records = self._store.history(path)
            meta = next(record["payload"] for record in reversed(records) if record["type"] == "session_meta")
            saved = history.last_settings(records) or replace(self._defaults(), cwd=meta["cwd"])
            overrides = params.get("config") or {}
            # Overriding any one of these forgets the saved values of the others.
            picks_model = params.get("model") or params.get("modelProvider") or "model_reasoning_effort" in overrides
            settings = (saved.with_model_of(self._defaults()) if picks_model else saved).for_thread(params)
            self._load(meta, path, settings, params, records).record_settings()
        thread = self._threads[thread_id]
        return {**self._describe(thread, params), "collaborationMode": thread.settings.collaboration_mode()}

    def _fork(self, params: Json) -> Json:
        source_id = params["threadId"]
        records = self._store.history(self._store.find_unarchived(source_id))
        inherited = history.last_settings(records) or self._defaults()
        settings = replace(inherited.with_model_of(self._defaults()), mode="default").for_thread(params)
        lineage = {"forked_from_id": source_id, "originator": records[0]["payload"]["originator"]}
        if turn_id := params.get("lastTurnId"):
            records = history.through_turn(records, turn_id)
        elif turn_id := params.get("beforeTurnId"):
            records = history.before_turn(records, turn_id)
        if self._faults.forget:
            records = []
        else:
            base = self._store.history_base(records)
            lineage |= {"forked_from_ordinal_exclusive": base["end_ordinal_exclusive"], "history_base": base}

        thread = self._create(settings, params, records, lineage)
        thread.record_settings()
        if (turns := history.turns(records)) and turns[-1]["completedAt"] is None:
            thread.record_abort(turns[-1]["id"])
        if name := self._store.name(source_id):
            self._store.set_name(thread.id, name)
        return self._announce(thread, params)

    def _create(self, settings: Settings, params: Json, records: list[Json], lineage: Json) -> Thread:
        thread_id = new_uuid7()
        meta = {
            "session_id": thread_id,
            "id": thread_id,
            "timestamp": timestamp(),
            "cwd": settings.cwd,
            "originator": self._client,
            "cli_version": self._version,
            "source": "vscode",
            "model_provider": settings.provider,
            "history_mode": "paginated",
        }
        return self._load(meta | lineage, self._store.new_path(thread_id), settings, params, records)

    def _load(self, meta: Json, path: Path, settings: Settings, params: Json, records: list[Json]) -> Thread:
        config = self._config() | (params.get("config") or {})
        if settings.provider not in config.get("model_providers", {}):
            raise Refused(f"failed to load configuration: Model provider `{settings.provider}` not found")
        thread = self._threads[meta["id"]] = Thread(meta, path, self._store.lock(meta["id"]), settings, config, records)
        thread.skill_roots = self._skill_roots
        return thread

    def _describe(self, thread: Thread, params: Json) -> Json:
        description = thread.describe(self._store.name(thread.id), with_turns=not params.get("excludeTurns"))
        return {"thread": description, **thread.settings.for_reply()}

    def _announce(self, thread: Thread, params: Json) -> Json:
        reply = self._describe(thread, params)
        rpc.notify_soon("thread/started", thread={**reply["thread"], "turns": []})
        return reply

    def _loaded(self, params: Json) -> Thread:
        if params["threadId"] not in self._threads:
            raise Refused(f"thread not found: {params['threadId']}")
        return self._threads[params["threadId"]]

    def _set_name(self, params: Json) -> None:
        thread_id, name = params["threadId"], params["name"].strip()
        if not name:
            raise Refused("thread name must not be empty")
        if thread_id in self._threads:
            self._threads[thread_id].save()
        self._store.find(thread_id)
        self._store.set_name(thread_id, name)
        rpc.notify_soon("thread/name/updated", threadId=thread_id, threadName=name)

    def _inject_items(self, params: Json) -> None:
        for item in params["items"]:
            self._loaded(params).record("response_item", item)

    def _list_turns(self, params: Json) -> Json:
        turns = history.turns(self._store.history(self._store.find(params["threadId"])))
        if self._running_turn(params["threadId"]):
            turns[-1]["status"] = "inProgress"
        if params.get("sortDirection") != "asc":
            turns.reverse()
        start = int(params.get("cursor") or 0)
        end = start + (params.get("limit") or 25)
        return {"data": turns[start:end], "nextCursor": str(end) if end < len(turns) else None}

    def _archive(self, params: Json) -> None:
        thread_id = params["threadId"]
        self._store.find(thread_id)
        with self._unload(thread_id):
            self._store.archive(thread_id)
        rpc.notify_soon("thread/archived", threadId=thread_id)

    def _delete(self, params: Json) -> None:
        thread_id = params["threadId"]
        path = self._threads[thread_id].path if thread_id in self._threads else self._store.find(thread_id)
        self._store.check_unreferenced(thread_id)
        with self._unload(thread_id):
            path.unlink(missing_ok=True)
        rpc.notify_soon("thread/deleted", threadId=thread_id)

    def _unload(self, thread_id: str) -> BinaryIO:
        """Return the thread's writer lock, whether or not it was loaded here."""
        if turn := self._turns.pop(thread_id, None):
            turn.abandon()
        runtime.kill_commands(thread_id)
        return self._threads.pop(thread_id).lock if thread_id in self._threads else self._store.lock(thread_id)

    # Turns

    def _running_turn(self, thread_id: str) -> Turn | None:
        turn = self._turns.get(thread_id)
        return turn if turn and turn.running else None

    def _expected_turn(self, params: Json, key: str, verb: str) -> Turn:
        turn = self._running_turn(self._loaded(params).id)
        if turn is None:
            raise Refused(f"no active turn to {verb}")
        if turn.id != params[key]:
            raise Refused(f"expected active turn id `{params[key]}` but found `{turn.id}`")
        return turn

    def _start_turn(self, params: Json) -> Json:
        thread = self._loaded(params)
        thread.change_settings(params)
        if turn := self._running_turn(thread.id):
            turn.steer(params)
        else:
            turn = self._turns[thread.id] = Turn(thread, params, logged_in=not self._faults.logged_out)
        return {"turn": turn.describe()}

    def _compact(self, params: Json) -> None:
        thread = self._loaded(params)
        if turn := self._running_turn(thread.id):
            turn.interrupt()
        self._turns[thread.id] = Turn(thread, None, logged_in=not self._faults.logged_out)

    def _steer(self, params: Json) -> Json:
        turn = self._expected_turn(params, "expectedTurnId", "steer")
        turn.steer(params)
        return {"turnId": turn.id}


def _describe_model(model: str) -> Json:
    return {
        "id": model,
        "model": model,
        "displayName": model.title().replace("Gpt", "GPT"),
        "description": "A scripted model.",
        "hidden": False,
        "isDefault": model == MODELS[0],
        "supportedReasoningEfforts": [{"reasoningEffort": effort, "description": effort} for effort in EFFORTS],
        "defaultReasoningEffort": EFFORTS[0],
        "inputModalities": ["text", "image"],
    }
