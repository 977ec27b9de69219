"""Writing the file that a conversation begins from."""

from pathlib import Path

from anyio.from_thread import check_cancelled

from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Blank, Import
from relay_node.process import failpoints
from relay_node.storage.home import private_opener


def write_import(origin: Import, blank: Blank, file: Path) -> Path:
    """It blocks. If it fails, there is no such file."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with open(file, "xb", opener=private_opener) as new:
            try:
                for line in origin.lines(blank):
                    check_cancelled()
                    new.write(line if line.endswith(b"\n") else line + b"\n")
                new.flush()
            except BaseException:
                file.unlink()
                raise
    except OSError as error:
        raise HarnessError(f"{file} could not be written: {error.strerror}.") from error
    failpoints.reach("imported")
    return file
