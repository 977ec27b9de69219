"""How Pi is brought to the conversation, and the place in it, that a launch asks for."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from relay_node.harnesses.importing import write_import
from relay_node.harnesses.pi import arguments, copies, tree
from relay_node.harnesses.pi.entries import read_header
from relay_node.harnesses.pi.transcripts import START
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Fork, Import, Launch, Resume
from relay_node.harnesses.wire import Json


@dataclass(frozen=True)
class Opening:
    """`place` is for our extension to move to."""

    arguments: list[str]
    place: Json = field(default_factory=dict)


def in_its_folder(launch: Launch) -> Launch:
    """Pi goes on in the folder that a conversation began in. If that has moved, it must go on in a fork. It blocks."""
    if not isinstance(origin := launch.origin, Resume):
        return launch
    if (header := read_header(origin.transcript.path)) and Path(header.cwd).resolve() != launch.cwd.resolve():
        return replace(launch, origin=Fork(origin.transcript, origin.mark))
    return launch


def prepare(launch: Launch, chosen_folder: Path | None) -> Opening:
    """It blocks."""
    if (origin := launch.origin) is None:
        return Opening(arguments.to_begin(launch.home, launch.cwd, chosen_folder))
    if isinstance(origin, Import):
        blank, folder = launch.blank(), arguments.folder_for(launch.home, launch.cwd, chosen_folder)
        file = write_import(origin, blank, folder / copies.file_name(blank.session_id))
        return Opening(arguments.to_open(file), {"leaf": next((entry.id for entry in tree.Chain(file)), None)})
    file = origin.transcript.path
    try:
        # Named even at the tip: Pi would start blank after a last record that has no place in the tree.
        leaf = origin.mark or tree.leaf_of(origin.transcript)
        place = {"leaf": None if leaf == START else leaf}
        if isinstance(origin, Resume):
            if file.stat().st_size > copies.MAX_OPEN_BYTES:
                raise copies.too_big("Fork it: the fork's file holds only what the model remembers.")
            return Opening(arguments.to_open(file), place)
        if file.stat().st_size > copies.MAX_NATIVE_BYTES:
            return Opening(arguments.to_open(copies.write_excerpt(file, place["leaf"], launch.cwd)), place)
        if copies.is_torn(file):
            return Opening(arguments.to_open(copies.write_whole(file, launch.cwd)), place)
        return Opening(arguments.to_fork(file), place)
    except LookupError:
        raise HarnessError(f"{file} has no branch {origin.transcript.branch}.") from None
    except OSError as error:
        raise HarnessError(f"{file} could not be opened: {error.strerror}.") from error
