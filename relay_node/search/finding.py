"""From the words that a person typed to the conversations that have them all."""

import functools
import itertools
import os
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from anyio.abc import TaskGroup

from relay_node.conversations.backlog import Backlog, Survey
from relay_node.conversations.catalog import Catalog, reading
from relay_node.conversations.index import File, files_of
from relay_node.harnesses.history import Transcript
from relay_node.search import passages, words
from relay_node.search.passages import Passages, Spot
from relay_protocol.messages import Conversation, ConversationListParams, IndexProgress

_SUMMARIZED_MEANWHILE = 200
_LISTING_WAITS_SECONDS = 2


@dataclass(frozen=True)
class Finding:
    """With no `spot`, only its title, opening, folder, id or name has the words."""

    conversation: Conversation
    spot: Spot | None
    parts: list[str]


@dataclass(frozen=True)
class Wanted:
    """`names` has, by conversation id, what else it is known by. Those `left_out` are not listed.

    Whoever is not `told_progress` takes the answer for whole, so the ends of all that is not indexed are read for it.
    """

    words: list[str]
    limit: int
    names: Mapping[str, str]
    left_out: Collection[str] = ()
    told_progress: bool = True


class Finder:
    """With no `index_file`, it sees only the two ends of each conversation."""

    def __init__(self, catalog: Catalog, index_file: Path | None, tasks: TaskGroup) -> None:
        self._catalog = catalog
        self._backlog = Backlog(Passages(index_file), catalog, self._listed, tasks) if index_file else None

    async def read_ahead(self) -> None:
        if self._backlog:
            await self._backlog.read_ahead()

    async def listing(self, params: ConversationListParams, left_out: Collection[str]) -> list[Conversation]:
        wanted = Wanted(words.words_of(params.search), params.limit, {}, left_out, told_progress=False)
        findings, _ = await self.find(wanted, _LISTING_WAITS_SECONDS)
        return [finding.conversation for finding in findings]

    async def find(self, wanted: Wanted, wait: float) -> tuple[list[Finding], IndexProgress | None]:
        """Live conversations first, then the newest. There is no progress if the index is turned off."""
        if not self._backlog:
            return await reading(lambda: self._find(wanted, None, Survey(unread=list(files_of(self._listed()))))), None
        return await self._backlog.ask(lambda *found: (self._find(wanted, *found), found[1].progress), wait)

    def _listed(self) -> list[Transcript]:
        return [transcript for transcript in self._catalog.scan() if not transcript.archived]

    def _find(self, wanted: Wanted, database: sqlite3.Connection | None, survey: Survey) -> list[Finding]:
        names = self._catalog.titles_kept_apart(file.transcript for file, _, _ in survey.read)
        names |= {id: f"{names.get(id, '')} {name}" for id, name in wanted.names.items()}
        names = {id: words.folded(name) for id, name in names.items()}
        candidates, indexed = [*survey.read, *self._by_their_ends(survey, wanted.told_progress)], []
        for word in wanted.words:
            indexed.append(in_files := passages.passages_with(database, word) if database and candidates else {})
            named = {id for id, name in names.items() if word in name}
            candidates = [
                (file, id, about)
                for file, id, about in candidates
                if id in in_files or (about and word in about) or file.transcript.session_id in named
            ]
        states = self._catalog.states() if candidates else {}
        candidates.sort(key=lambda each: (each[0].transcript.session_id in states, each[0].modified), reverse=True)
        ids = {file.path: id for file, id, _ in candidates}
        files = (file for file, _, _ in candidates if file.transcript.session_id not in wanted.left_out)
        exists, findings = functools.cache(os.path.isdir), []
        for found in itertools.islice((f for f in self._catalog.summaries(files) if f.worth_listing), wanted.limit):
            matches = [each for in_files in indexed for each in in_files.get(ids[str(found.transcript.path)], ())]
            spot = passages.best_spot(database, matches, wanted.words) if database and matches else None
            parts = words.sentence_with(spot.said.text, wanted.words) if spot else []
            findings.append(Finding(self._catalog.describe(found, states, exists), spot, parts))
        return findings

    def _by_their_ends(self, survey: Survey, may_wait: bool) -> Iterator[tuple[File, int, str]]:
        """What is not in the index is found by its two ends. While much is to come, those are not read for it."""
        is_building = may_wait and survey.behind and not survey.problem and len(survey.unread) > _SUMMARIZED_MEANWHILE
        files = {file.path: file for file in survey.unread if not is_building or self._catalog.has_summary(file)}
        yield from ((file, 0, file.transcript.session_id) for file in survey.unread if file.path not in files)
        for found in self._catalog.summaries(files.values()):
            ends = f"{passages.about(found.transcript, found.summary)} {words.folded(found.summary.last_words)}"
            yield files[str(found.transcript.path)], 0, ends
