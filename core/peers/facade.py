"""The part of the API for those who come from another tool. Readers are imported when first used."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from provenloop.core.errors import UsageError
from provenloop.core.journal.values import Segment
from provenloop.core.peers import store
from provenloop.core.peers.values import Adoption, ImportReport, RemeasuredKeep
from provenloop.core.session import Progress, Session, Stop
from provenloop.core.views import ImportedRow, imported_row

__all__ = ["Adoption", "ImportReport", "ImportedRow", "PeerSession", "RemeasuredKeep"]


class PeerSession(Session):
    """A session that takes over from pi-autoresearch, pi-autoresearch-vkf or karpathy/autoresearch."""

    def __init__(self, folder: str | Path = ".") -> None:
        super().__init__(folder)
        self._folder = Path(folder).expanduser().resolve()

    def propose_adoption(self, given: Mapping[str, Any] | None = None, *, fresh: bool = False) -> Adoption | None:
        """From the nearest peer's files. None if there are none, or, unless `fresh`, if we have settings already."""
        from provenloop.core.peers.adoption import propose_adoption

        if not fresh and (self.exists() or self._workspace.settings.exists()):
            return None
        return propose_adoption(self.root, self._folder, given or {})

    def adopt(
        self, adoption: Adoption, *, guesses: bool = False, progress: Progress | None = None, stop: Stop = None
    ) -> Segment:
        """`init` with its settings, ideas, notes and hooks. The guessed globs apply only with `guesses`."""
        from provenloop.core.engine.notebook import Notebook
        from provenloop.core.peers.adoption import save_their_pages, settle_in

        settings = dict(adoption.settings)
        for key, globs in (("scope", adoption.guessed_scope), ("protect", adoption.guessed_protect)) if guesses else ():
            settings[key] = [*settings.get(key, ()), *globs]
        if not self.exists():
            save_their_pages(self._workspace)
        segment = self.init(settings, fresh=True, progress=progress, stop=stop)
        with self._journal(None) as journal:
            settle_in(self._workspace, journal, adoption)
            Notebook(self._workspace, journal).update()
        return segment

    def import_log(
        self,
        path: Path,
        *,
        metric: str | None = None,
        direction: str | None = None,
        remeasure: bool = False,
        progress: Progress | None = None,
        stop: Stop = None,
    ) -> ImportReport:
        """Store the rows that are new. Only `remeasure` needs a session, and holds its lock."""
        from provenloop.core.peers.logs import read_log

        log = read_log(path, metric, direction)
        report = ImportReport(
            experiments=len(log.results),
            kept=sum(result.status == "keep" for result in log.results),
            added=store.merge(self._workspace, log.results) if log.results else 0,
            segments=len({result.segment for result in log.results}),
            metrics=tuple(dict.fromkeys(result.metric for result in log.results)),
            warnings=tuple(log.warnings),
        )
        if not remeasure:
            return report
        from provenloop.core.peers.remeasuring import Remeasurer

        if not self.exists():
            raise UsageError(
                "The log is imported, but only a session knows how to measure its keeps.",
                fix="Start one with 'provenloop init', then give this command again.",
            )
        self._open_state()
        stored = {row.key: (id, row) for id, row in store.load(self._workspace).items()}
        rows = dict(stored[result.key] for result in log.results)
        with self._engine(progress, stop) as engine:

            def measure() -> tuple[list[RemeasuredKeep], str | None]:
                engine.follow_changes()
                return Remeasurer(engine).remeasure(rows)

            keeps, total = engine.do(measure)
        return replace(report, remeasured=tuple(keeps), total=total)

    def imported(self) -> list[ImportedRow]:
        """In the order of import."""
        return [imported_row(id, result) for id, result in store.load(self._workspace).items()]
