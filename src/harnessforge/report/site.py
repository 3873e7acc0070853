"""Writes the report. Each page has a stamp of all that it shows, and is rendered only when its stamp has changed."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from harnessforge.errors import InputError
from harnessforge.records.cards import Analysis, read_analyses
from harnessforge.records.datasets import Manifest, dataset_path, manifest_path, read_manifest
from harnessforge.records.files import digest
from harnessforge.records.forge import Forge
from harnessforge.records.reviews import Review, read_reviews
from harnessforge.records.store import Store
from harnessforge.records.trajectory import Trajectory, trajectories
from harnessforge.report.chains import Chain, chain_hints, read_chain
from harnessforge.report.episode import Listed, episode_view
from harnessforge.report.overview import Overview
from harnessforge.report.pages import Pages, file_stamp
from harnessforge.report.pairs import SPLITS, PairLine, read_pairs
from harnessforge.report.rows import Row, grouped

PROGRESS_EVERY = 500
log = logging.getLogger(__name__)


class Site:
    """One build. A file that cannot be read costs only its own page, and the overview names it."""

    def __init__(self, forge: Forge) -> None:
        self.forge = forge
        self.pages = Pages(forge.report_dir)
        self.problems: list[str] = []

    def build(self) -> Path:
        try:
            chains = self._plans()
            manifest, analyses = self._distilled()
            listed = self._episodes(analyses)
            pairs = self._pairs()
            overview = Overview(chains, listed, manifest, self.problems)
            self.pages.write("plans.html", "plans.html", chains=chains)
            self.pages.write("episodes.html", "episodes.html", listed=listed)
            self.pages.write("pairs.html", "pairs.html", pairs=pairs, manifest=manifest)
            about = {"view": overview, "name": self.forge.root.resolve().name, "now": datetime.now(UTC)}
            self.pages.write("summary.md", "summary.md", **about)
            self.pages.write("index.html", "overview.html", **about)
            self.pages.remove_others()
        finally:
            self.pages.save()
        return self.forge.report_dir / "index.html"

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except (InputError, FileNotFoundError) as error:
            log.warning("Left out of the report: %s", error)
            self.problems.append(str(error).replace(f"{self.forge.root}/", ""))

    def _plans(self) -> list[Chain]:
        chains = []
        for name in self.forge.chains():
            with self._readable():
                chains.append(chain := read_chain(self.forge, name))
                hints = sorted(self.forge.hints_dir(name, "").glob("*/*"))
                if self.pages.due(page := f"plans/{name}.html", stamp := digest(chain, file_stamp(*hints))):
                    self.pages.write(page, "plan.html", stamp, chain=chain, hints=chain_hints(self.forge, chain))
        return chains

    def _distilled(self) -> tuple[Manifest | None, dict[str, Analysis]]:
        if manifest_path(self.forge).exists():
            with self._readable():
                return read_manifest(self.forge), {found.episode: found for found in read_analyses(self.forge)}
        return None, {}

    def _episodes(self, analyses: dict[str, Analysis]) -> list[Listed]:
        reviews: dict[str, Review] = {}
        with self._readable():
            reviews = read_reviews(self.forge)
        read = list(self._rows())
        forks = grouped((row for _, _, row in read if row.parent), lambda row: row.parent and row.parent.episode)
        listed: list[Listed] = []
        for chain, episodes in grouped(read, lambda entry: entry[2].chain).items():
            store = self._store(chain)
            for trajectory, files, row in episodes:
                analysis = _if_current(analyses.get(row.id), row)
                listed.append(Listed(row, analysis, reviews.get(row.id), forks.get(row.id, [])))
                self._episode_page(trajectory, listed[-1], files, store)
        return listed

    def _rows(self) -> Iterator[tuple[Trajectory, str, Row]]:
        for found in trajectories(self.forge):
            files = file_stamp(found.info_path, found.steps_path, found.result_path, found.diff_path)
            with self._readable():
                if (row := self.pages.recall(found.id, files, Row)) is None:
                    row = self.pages.remember(
                        found.id, files, Row.of(found.id, found.info, found.result(), found.steps())
                    )
                yield found, files, row

    def _store(self, chain: str) -> Store | None:
        try:
            return Store(self.forge.store_path(chain))
        except InputError:
            return None

    def _episode_page(self, trajectory: Trajectory, listed: Listed, files: str, store: Store | None) -> None:
        page, signals = f"episodes/{trajectory.id}.html", self.forge.settings.signals
        planned = self.pages.has(f"plans/{listed.row.chain}.html")
        if self.pages.due(page, stamp := digest(files, listed, signals, planned, store is None)):
            with self._readable():
                # A trajectory of its own, so that the prompts of all episodes are not held at once.
                view = episode_view(Trajectory(trajectory.folder), listed, store, signals)
                self.pages.write(page, "episode.html", stamp, view=view, planned=planned, **listed._asdict())
            if self.pages.written % PROGRESS_EVERY == 0:
                log.info("Rendered %d pages", self.pages.written)

    def _pairs(self) -> Sequence[PairLine]:
        files = file_stamp(*(dataset_path(self.forge, "dpo", split) for split in SPLITS))
        lines = self.pages.recall("pairs", files, list[PairLine])
        if lines is not None and all(self.pages.keep(f"pairs/{line.name}.html") for line in lines):
            return lines
        lines = []
        with self._readable():
            for line, pair in read_pairs(self.forge):
                if self.pages.due(page := f"pairs/{line.name}.html", stamp := digest(pair)):
                    self.pages.write(page, "pair.html", stamp, line=line, pair=pair)
                lines.append(line)
            self.pages.remember("pairs", files, lines)
        return lines


def _if_current(analysis: Analysis | None, row: Row) -> Analysis | None:
    """None if the episode has gone on since it was distilled."""
    if analysis is None or analysis.total_turns != row.turns:
        return None
    return analysis if row.status in (analysis.status or "unfinished", "tampered") else None
