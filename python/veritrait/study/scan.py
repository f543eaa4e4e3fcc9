"""The second stage: one pass over the genotypes for every target, whole or in shards."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from veritrait._core import InputError
from veritrait.aliases import FilePath
from veritrait.association.genes.located import Located, locate_sets
from veritrait.correction.analyses import Scans, scan_together
from veritrait.correction.checks import as_reported
from veritrait.dataset.files import GenotypesLike
from veritrait.dataset.filters import Filters
from veritrait.dataset.selection import Selection
from veritrait.io.gene_sets import GeneSets
from veritrait.runtime import log
from veritrait.runtime.checkpoints import Resumable
from veritrait.runtime.destinations import STAGES, STUDY
from veritrait.runtime.digests import digest
from veritrait.runtime.executors import PATH, anchored, results_of
from veritrait.runtime.jobs import on_worker
from veritrait.runtime.record import Record
from veritrait.runtime.resources import Resources
from veritrait.runtime.shards import Shard, Shards, check_files, read_record, records_of
from veritrait.runtime.stages import reuse
from veritrait.study.fitted import FittedStudy
from veritrait.study.gene_scan import GenePass, genes_file
from veritrait.study.shard_pass import ShardPass
from veritrait.study.stored_scans import append_scans


def rows_file(study: FittedStudy, name: str) -> str:
    """What follows a shard's prefix in the name of a target's file."""
    return f"{[*study.entries].index(name) + 1}.rows"


def scan(
    study: FittedStudy,
    selection: Selection,
    located: Located | None,
    out: FilePath,
    shard: Shard,
    memory: float | None,
) -> None:
    """Writes the shard's rows. It resumes after a kill, and does nothing if they are there."""
    stem = STUDY.shard_stem(out)
    fingerprint = _fingerprint(study, located)
    attempt = digest(fingerprint, shard, selection.fingerprint(stamps=True))
    if _is_finished(attempt, stem, shard):
        # `finished_shards` goes by the split that was asked for last.
        Path(f"{shard.prefix(stem)}.json").touch()
        reuse("scans")
        return
    prefix = shard.prefix(stem)
    with log.apart(Record()), Resumable(out, prefix, lambda: attempt, private=True) as outputs:
        files = {
            name: outputs.stage(f"{prefix}.{rows_file(study, name)}", private=True)
            for name in study.entries
        }
        is_fresh = not outputs.position
        outputs.position = outputs.position or {"variants": {}, "genes": {}}
        if shard.count == 1 and is_fresh and _copy_trials(study, out, files):
            outputs.position["variants"] = dict.fromkeys(files, len(selection))
            log.replay({"notes": [], "tallies": next(iter(study.entries.values())).tallies})
        else:
            span = shard.span(len(selection))
            _VariantPass(study, selection, span, files, outputs).run(out, memory)
        if located:
            files = {
                name: outputs.stage(f"{prefix}.{genes_file(study, name)}", private=True)
                for name in study.targets
            }
            span = shard.span(len(located.genes))
            GenePass(study, selection, span, files, outputs).run(located, out, memory)
        shard.sign(stem, outputs, fingerprint)
        log.record().shard["attempt"] = attempt


def _fingerprint(study: FittedStudy, located: Located | None) -> str:
    """The fit does not depend on the gene sets, so they can change without another."""
    return f"{study.fingerprint} {digest(located)}"


def _is_finished(attempt: str, stem: FilePath, shard: Shard) -> bool:
    with suppress(InputError, FileNotFoundError):
        content = read_record(shard, Path(f"{shard.prefix(stem)}.json"))
        if content["shard"].get("attempt") == attempt:
            check_files(stem, shard, content)
            return True
    return False


def _copy_trials(study: FittedStudy, out: FilePath, files: dict[str, Path]) -> bool:
    """With few variants, the fit has scanned them all already."""
    trials = {name: Path(out, STAGES, x.trial) for name, x in study.entries.items() if x.trial}
    if len(trials) < len(files) or not all(map(Path.exists, trials.values())):
        return False
    for name, path in trials.items():
        shutil.copyfile(path, files[name])
    return True


class _VariantPass(ShardPass):
    UNIT = "variants"
    STAGE = "Scanning"

    def run(self, out: FilePath, memory: float | None) -> None:
        groups = self.unfinished(memory)
        if len(groups) > 1:
            log.info(f"To fit in memory, the targets are scanned in {len(groups)} groups.")
        for names in groups:
            self._run_group(out, names)

    def _run_group(self, out: FilePath, names: list[str]) -> None:
        """Targets with other covariates need another scanner. These keep pace, to share a read."""
        alike = defaultdict(list)
        for name in names:
            alike[self.study.entries[name].covariates, self.next_of(name)].append(name)
        scanners = {group[0]: self._steps(out, group) for group in alike.values()}
        while scanners:
            slowest = min(scanners, key=self.next_of)
            if next(scanners[slowest], None) is None:
                del scanners[slowest]
            self.checkpoint()

    def _steps(self, out: FilePath, names: list[str]) -> Iterator[int]:
        """Scans and writes one batch at each step."""
        fits = self.study.load(out, names)
        rest = slice(self.next_of(names[0]), self.span.stop)
        counted = next(iter(self.files)) in names

        def write(at: int, scans: Scans) -> None:
            leverage = fits[at].plan.analyses.balance.leverage
            append_scans(self.files[names[at]], as_reported(scans, leverage, fits[at].precision))

        plans = [fitted.plan for fitted in fits]
        with log.thread_pool(self.selection.resources.threads) as pool:
            for batch, read in scan_together(self.selection, plans, rest, counted=counted):
                list(pool.map(write, range(len(names)), batch))
                self.wrote(names, read)
                yield read


@dataclass(frozen=True)
class RemoteScan:
    """What a worker needs to scan a shard."""

    genotypes: GenotypesLike = field(metadata=PATH)
    filters: Filters = field(metadata=PATH)
    sets: GeneSets = field(metadata=PATH)
    out: FilePath = field(metadata=PATH)
    memory: float | None

    def spread(self, executor: Executor, count: int, resources: Resources) -> None:
        blank = Record(log.record().command, log.record().arguments)
        tasks = [partial(anchored(self)._work, blank, Shard(at + 1, count)) for at in range(count)]
        list(results_of(executor, tasks, resources.stage("Shards", count)))

    def _work(self, blank: Record, shard: Shard) -> None:
        with on_worker(blank, shard) as resources:
            study = FittedStudy.open(self.out)
            selection = study.screened(Selection(self.genotypes, self.filters, resources))
            located = locate_sets(self.sets, selection) if self.sets.are_given else None
            scan(study, selection, located, self.out, shard, self.memory)


def finished_shards(
    study: FittedStudy, located: Located | None, out: FilePath, count: int | None, *, fresh: bool
) -> Shards:
    """Without a `count`, the split that was worked on last. `fresh` is as for `Shards`."""
    stem = STUDY.shard_stem(out)
    if not (found := records_of(stem)):
        raise InputError(f"{out} has no finished shard; first run `--stage scan`")
    latest, _ = max(found, key=lambda record: record[1].stat().st_mtime_ns)
    shards = Shards(stem, count or latest.count, fresh=fresh)
    if not shards.fingerprint.startswith(study.fingerprint):
        raise InputError(
            f"the shards in {out} do not match the study, which has been fitted again since; "
            "run `--stage scan` again"
        )
    if shards.fingerprint != _fingerprint(study, located):
        raise InputError(
            f"the gene sets are not those that the shards in {out} were scanned with; give every "
            "stage the same ones, or run `--stage scan` again"
        )
    return shards


def remove_other_shards(kept: Shards) -> list[str]:
    """Returns the names of the files of those that are `kept`."""
    paths = {path for name in ["json", *kept.names] for path in kept.files(name)}
    for path in Path(kept.out).parent.glob(f"{Path(kept.out).name}.shard*of*.*"):
        if path not in paths:
            path.unlink()
    return [path.name for path in paths]
