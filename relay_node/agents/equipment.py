"""What an agent's process is started with, besides its conversation."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from relay_node.agents.protected import installations, protected_paths, worktree_around
from relay_node.agents.records import AgentRecord
from relay_node.git import git_folders
from relay_node.git.attribution import attributing
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Beginning, Launch
from relay_node.profiles import attachments
from relay_node.profiles.copying import copy_layer
from relay_node.profiles.homes import AgentHome
from relay_node.profiles.identities import project_around
from relay_node.profiles.layers import LayerFolder, Stack
from relay_node.storage.home import AGENT_HOME_VARIABLE, IDENTITY_VARIABLE, Home, expand
from relay_node.storage.settings import Settings, load_settings
from relay_node.worktrees.register import Worktrees
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import Origin, Skill


class Equipment:
    """Every method but `home_of`, `off_limits` and `skills_to_name` blocks."""

    def __init__(
        self,
        home: Home,
        settings: Settings,
        worktrees: Worktrees,
        environ: Mapping[str, str],
        built_in_skills: Sequence[Skill] = (),
    ) -> None:
        self.home = home
        self._built_in_skills = built_in_skills
        self._settings = settings
        self._environ = environ
        self._worktrees = worktrees

    def home_of(self, agent_id: str) -> AgentHome:
        return AgentHome.of(self.home, agent_id)

    def stack_of(self, record: AgentRecord) -> Stack:
        with _as_harness_error():
            of_class = [LayerFolder.of_class(self.home, name)] if (name := record.profile.agent_class) else []
            own = LayerFolder.of_agent(self.home, record.id, record.name)
            return Stack.of([LayerFolder.common(self.home), *of_class, own])

    def make_home(self, record: AgentRecord, source: AgentRecord | None, with_outside_links: bool) -> list[str]:
        """With a copy of the source's own instructions and skills. Return the links that were left out."""
        (home := self.home_of(record.id)).make()
        attachments.inherit(home.attachments, self.attachments_remembered(record.forked_from, record.session_id))
        layer = source and LayerFolder.of_agent(self.home, source.id, source.name)
        return copy_layer(layer, home.path, with_outside_links=with_outside_links) if layer else []

    def attachments_remembered(self, origin: Origin | None, adopted: str | None = None) -> list[Path]:
        """By a fork of `origin`, or else by the agent that carries on the conversation `adopted`."""
        homes = [self.home_of(origin.agent_id)] if origin and origin.agent_id else []
        if conversation := origin.session_id if origin else adopted:
            homes.append(AgentHome.of_conversation(self.home, conversation))
        return [file for home in homes for file in attachments.all_in(home.attachments)]

    def delete_home(self, record: AgentRecord) -> None:
        """For an agent whose spawn did not finish."""
        self.home_of(record.id).delete()
        if record.specialist:
            shutil.rmtree(record.specialist.shared, ignore_errors=True)

    def off_limits(self, record: AgentRecord) -> tuple[str, ...]:
        inside, source = self._worktrees.of(record.id, record.cwd), record.forked_from and record.forked_from.agent_id
        homes = [str(self.home_of(source).path)] if record.specialist and source else []
        return (*(inside.ancestors if inside else ()), *homes)

    def skills_to_name(self, record: AgentRecord) -> Sequence[Skill]:
        """Those that a terminal's fork is only told of. Loaded, they could make it miss its source's prompt cache."""
        return self._built_in_skills if record.forked_from and not record.forked_from.agent_id else ()

    def launch_for(
        self, record: AgentRecord, harness: Harness, origin: Beginning | None, session_id: str | None
    ) -> tuple[Launch, str | None]:
        """Also return a digest of its instructions and skills, if it has any."""
        own, stack, cwd = self.home_of(record.id), self.stack_of(record), Path(record.cwd)
        with _as_harness_error():
            words = [word for words in self.arguments(record.cli, record.profile.arguments).values() for word in words]
        own.make()
        instructions, skills = stack.lay_out(
            own.generated, () if self.skills_to_name(record) else self._built_in_skills
        )
        inside = self._worktrees.of(record.id, cwd)
        environment = {IDENTITY_VARIABLE: record.identity or "", AGENT_HOME_VARIABLE: str(own.path)}
        environment |= inside.environment if inside else {}
        if self._settings.attribute_commits:
            folders = (cwd, *map(Path, inside.ancestors if inside else ()))
            projects = {project_around(folder, self.home.user_home) for folder in folders}
            environment |= attributing(own.generated / "git", _with_main_trees(projects), self._environ)
        writable = (*map(str, own.writable), *([record.specialist.shared] if record.specialist else []))
        inherited = sorted({str(file.parent) for file in attachments.inherited_by(own.attachments)})
        built_in = [str(Path(skill.path).parent) for skill in self._built_in_skills]
        homes = installations(self.home)
        launch = Launch(
            record.id,
            record.saved_title if origin or record.title is None else "",  # A title is of what was said before.
            record.home,
            cwd,
            record.profile.under(self._settings.permission_ceiling),
            origin,
            session_id,
            environment=environment,
            off_limits=self.off_limits(record),
            protected=protected_paths(homes),
            worktree=worktree_around(cwd, homes),
            instructions=instructions,
            skills=skills,
            readable=(str(own.path), *writable, *inherited, *built_in),
            writable=writable,
            arguments=tuple(harness.without_session_flags(words)),
            scratch=own.generated,
        )
        return launch, stack.digest if stack else None

    def argument_sets(self, cli: str) -> dict[str, tuple[str, ...]]:
        """It reads the settings afresh."""
        return load_settings(self.home.settings_file).arguments_for(cli)

    def arguments(
        self, cli: str, chosen: Sequence[str], code: ErrorCode = ErrorCode.INVALID_INPUT
    ) -> dict[str, tuple[str, ...]]:
        """The words of some sets, under their names as the settings spell them."""
        defined = self.argument_sets(cli) if chosen else {}
        spelt = {names.folded(name): name for name in defined}
        if unknown := [name for name in chosen if names.folded(name) not in spelt]:
            raise RelayError(
                code,
                f"No arguments for {cli} are called {unknown[0]}. Define them under [{cli}.arguments] in "
                f"{self.home.settings_file}, or choose others.",
            )
        return {(name := spelt[names.folded(wanted)]): defined[name] for wanted in chosen}

    def folder(self, typed: str, code: ErrorCode = ErrorCode.INVALID_INPUT, *, existing: bool = True) -> Path:
        try:
            folder = Path(bytes(expand(typed, self.home.user_home).resolve()).decode())
        except UnicodeError:
            raise RelayError(code, f"{typed} leads to a folder whose name is not UTF-8. Rename that.") from None
        except (OSError, RuntimeError) as error:
            raise RelayError(code, f"{typed} cannot be used as a folder: {error}.") from None
        if existing and not folder.is_dir():
            raise RelayError(code, f"{folder} is not a folder on {self._settings.name}.")
        return folder

    def directories(self, typed: Sequence[str], code: ErrorCode = ErrorCode.INVALID_INPUT) -> tuple[str, ...]:
        folders = list(dict.fromkeys(self.folder(each, code) for each in typed))
        for folder in folders:
            if folder.is_relative_to(self.home.path) or self.home.path.is_relative_to(folder):
                raise RelayError(code, f"{folder} would open the node's own home to the agent. Choose another folder.")
        return tuple(map(str, folders))


def _with_main_trees(projects: set[Path]) -> list[Path]:
    """A linked worktree keeps its git folder elsewhere, and says where in its `.git` file."""
    named = filter(None, map(git_folders.named_by, projects))
    return sorted(projects | {folder.resolve().parent for folder in named})


@contextmanager
def _as_harness_error() -> Iterator[None]:
    try:
        yield
    except RelayError as error:
        raise HarnessError(error.message) from None
