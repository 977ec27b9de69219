"""Files in the form in which a commit holds them. No filter is run, and nothing is written outside the vault."""

import os
from collections.abc import Collection, Iterable, Sequence

from relay_node.finishing.authorship import Author, Text, agents_part
from relay_node.finishing.edits import scratch_in
from relay_node.git.differences import Hunk, hunks_between, lines_in
from relay_node.git.repository import joined, run_git, split
from relay_node.git.snapshots import Snapshots
from relay_node.git.versions import Version, exists, is_plain_file

_LINE_ENDINGS = {b"text", b"eol", b"crlf"}
_REWRITING = {b"ident", b"working-tree-encoding"}
_SPLIT_BYTES = 4 * 2**20
_SPLIT_VERSIONS = 200


class Contents:
    """For some `paths` of a folder that is `held`. It blocks."""

    def __init__(self, folder: Snapshots, paths: Collection[bytes]) -> None:
        self._folder, repository = folder, folder.repository
        settings = {key: value.lower() for key, value in repository.settings().items()}
        self.has_modes = settings.get("core.filemode") != "false"
        asked = (b"filter", *_LINE_ENDINGS, *_REWRITING)
        fields = split(repository.git("check-attr", "-z", "--stdin", *asked, given=joined(paths)))
        self.filtered: set[bytes] = set()
        """A program of the person's makes what is committed of these, as Git LFS does."""
        self.converted = set(paths if settings.get("core.autocrlf", "false") != "false" else ())
        self._rewritten: set[bytes] = set()
        for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            if name == b"filter":  # A filter may even be called "unset".
                if any(f"filter.{os.fsdecode(value)}.{kind}" in settings for kind in ("clean", "process")):
                    self.filtered.add(path)
            elif value not in (b"unspecified", b"unset"):
                self.converted.add(path)
                self._rewritten.update([path] * (name in _REWRITING))
        self.converted -= self.filtered
        self._forms: dict[tuple[bytes, Version], Version] = {}

    def fetch(self, versions: Iterable[Version]) -> None:
        """Bring the repository's own into the vault."""
        vault = self._folder.vault
        if lacking := vault.lacking(version.id.decode() for version in versions if exists(version)):
            self._folder.repository.pack_into(vault.objects, lacking)

    def convert(self, files: Iterable[tuple[bytes, Version, Version]]) -> None:
        """Prepare `form_of` for each path and version, given the committed version, which must have been fetched."""
        wanted = [file for file in set(files) if file[0] in self.converted and is_plain_file(file[1])]
        if not wanted:
            return
        with scratch_in(self._folder) as scratch:
            self._folder.export((version for _, version, _ in wanted), scratch)
            for number, (path, version, committed) in enumerate(wanted):
                content = (scratch / str(number)).read_bytes()
                # Git leaves the line endings alone in a file that was committed with CRLF.
                if path in self._rewritten or (b"\r\n" in content and b"\r\n" not in self.read(committed)):
                    self._forms[path, version] = Version(version.mode, self._converted(path, content))

    def form_of(self, path: bytes, version: Version) -> Version:
        return self._forms.get((path, version), version)

    def read(self, version: Version) -> bytes:
        return self._folder.git("cat-file", "blob", version.id) if exists(version) else b""

    def agents_part(self, base: Version, history: Sequence[tuple[Author, Version]]) -> Version | None:
        """As `authorship.agents_part`. Only text files can be divided."""
        since = max((number + 1 for number, (_, version) in enumerate(history) if version == base), default=0)
        history, texts = history[since:], dict[bytes, Text]()
        versions = [base, *(version for _, version in history)]
        if len(versions) > _SPLIT_VERSIONS or not all(map(is_plain_file, versions)):
            return None
        for version in {version.id: version for version in versions}.values():
            if len(content := self.read(version)) > _SPLIT_BYTES or b"\0" in content:
                return None
            texts[version.id] = Text(version.id, lines_in(content))
        lines = agents_part(texts[base.id], [(author, texts[v.id]) for author, v in history], self._hunks)
        if lines is None:
            return None
        setters = [who for (who, new), old in zip(history, versions, strict=False) if new.mode != old.mode]
        mode = versions[-1].mode if setters[-1:] == ["agent"] else base.mode
        return Version(mode, self._folder.git("hash-object", "-w", "--stdin", given=b"".join(lines)).strip())

    def _hunks(self, old: Text, new: Text) -> list[Hunk]:
        return hunks_between(self._folder.vault, old.id, new.id)

    def _converted(self, path: bytes, content: bytes) -> bytes:
        repository = self._folder.repository
        where = {
            "GIT_DIR": str(repository.git_dir),
            "GIT_WORK_TREE": str(repository.root),
            "GIT_OBJECT_DIRECTORY": str(self._folder.vault.objects),
        }
        hashing = ("-c", "core.safecrlf=false", "hash-object", "-w", "--stdin", b"--path=" + path)
        return run_git(repository.environ, repository.root, *hashing, given=content, variables=where).strip()
