"""From a study's loci to their credible sets, their genes, and what each does to the inputs.

Only the windows round the confirmed loci are read, and the leads of the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from veritrait import _core
from veritrait.aliases import Floats, Indices
from veritrait.dataset.panel import PLACING, Panel
from veritrait.loci.conditioning import LINKING_SAMPLES, Regression
from veritrait.loci.correlations import Reference
from veritrait.loci.credible import numbered, unique_names
from veritrait.loci.nearest import with_nearest
from veritrait.loci.windows import NOTABLE_Z, find_windows
from veritrait.statistics.spacing import spaced
from veritrait.study.causal import MappedWindow
from veritrait.study.fitted import Fitted
from veritrait.study.input_effects import InputScan, InputValues
from veritrait.study.linkage import WHOLE_GENOME
from veritrait.study.regions import describe_regions
from veritrait.study.signals import signed_z
from veritrait.study.stored_scans import StoredScans
from veritrait.study.whose import ASSOCIATED, effects_table, with_answers


@dataclass(frozen=True)
class Explained:
    loci: pl.DataFrame
    credible_sets: pl.DataFrame
    effects: pl.DataFrame
    regions: pl.DataFrame


class Explainer:
    def __init__(
        self,
        fitted: Fitted,
        regression: Regression,
        covariates: Floats,
        scans: StoredScans,
        genes: pl.DataFrame | None,
    ) -> None:
        self._scans = scans
        self._corrected = scans.table("corrected")
        self._genes = genes
        self._fitted = fitted
        self._selection = regression.selection
        self._panel = Panel(regression.selection, screened=True)
        sample = spaced(len(regression.people), LINKING_SAMPLES)
        people = regression.people[sample]
        self._values = InputValues(
            [trait.values[people] for trait in fitted.input_design.traits],
            regression.traits["proxy"][sample],
            regression.traits_on(WHOLE_GENOME)["corrected"][sample],
            covariates[sample],
        )

        @lru_cache(1)
        def reference(chromosome: str) -> Reference:
            return Reference.of(self._selection, people, regression.design(chromosome)[sample])

        # Only the mixed model's components differ between chromosomes.
        self._reference: Callable[[str], Reference] = (
            reference if fitted.related else lambda _: reference("")
        )

    def explain(self, loci: pl.DataFrame, rows: Indices, kb: float, *, drawn: bool) -> Explained:
        """`rows` are those of the `loci` in the scans. Regions are only for loci to be `drawn`."""
        loci = loci.with_columns(unique_names(loci))
        credible, evidence = self._mapped(loci, rows, kb)
        shown = loci.with_columns(ROW=rows) if drawn else loci.clear()
        regions = describe_regions(self._reference, self._panel, shown, credible, self._scans)
        if self._genes is not None:
            loci = with_nearest(loci, self._genes)
            credible = with_nearest(credible, self._genes)
        tops = credible.filter(pl.col("SET").is_first_distinct())
        tops = tops.select("LOCUS", "SET", SET_SIZE="SIZE", TOP_SNP="SNP", TOP_PIP="PIP")
        loci = loci.join(tops, "LOCUS", "left", maintain_order="left")
        fitted = self._fitted
        effects = effects_table(loci, [x.name for x in fitted.input_design.traits], evidence)
        directions = dict(fitted.inputs.select("INPUT", "DIRECTION").rows())
        loci = with_answers(loci, effects, fitted.name, directions)
        return Explained(loci, credible, effects.drop("CARRIES"), regions)

    def _mapped(
        self, loci: pl.DataFrame, rows: Indices, kb: float
    ) -> tuple[pl.DataFrame, dict[str, Floats]]:
        """The credible sets, and the evidence by locus and input."""
        leads = self._corrected.take(rows, ["PLACE"]).to_series().to_numpy().astype(np.int64)
        is_confirmed = (loci["VERDICT"] == "confirmed").to_numpy()
        windows = self._windows(rows[is_confirmed], kb)
        held = np.concatenate([leads, *(window["PLACE"].to_numpy() for window in windows)])
        scan = InputScan.of(self._selection, self._fitted.input_design, leads, held)
        evidence = scan.at_leads | {"SHARE": self._shares(loci, leads)}
        evidence |= {x: np.full(evidence["SE"].shape, np.nan) for x in ("PP_SHARED", "PP_DISTINCT")}
        sets = {}
        for variants in windows:
            here = variants["PLACE"].to_numpy()
            inside = np.isin(leads, here)
            numbers = np.flatnonzero(inside & is_confirmed)
            if not len(numbers):
                continue
            lines = (here == leads[numbers, None]).argmax(axis=1)
            reference = self._reference(variants["CHR"][0])
            mapped = MappedWindow(reference, variants, lines, int(inside.sum()))
            for at, number in enumerate(numbers.tolist()):
                sets[number] = mapped.credible_set(at, loci["LOCUS"][number])
            self._colocalise(mapped, numbers, here, scan, evidence)
        return numbered([x for _, x in sorted(sets.items()) if x is not None]), evidence

    def _windows(self, leads: Indices, kb: float) -> list[pl.DataFrame]:
        """The variants round these rows of the scans, each with its PLACE and its Z."""
        if not len(leads):
            return []
        is_notable = pl.col("LOG10P") >= _core.log10p(np.array([NOTABLE_Z]))[0]
        rows = np.union1d(np.flatnonzero(self._corrected.flags(is_notable)), leads)
        notable = self._variants(rows, ["BP"]).rename({"PLACE": "ROW"})
        notable = notable.with_columns(LEAD=np.isin(rows, leads))
        windows = list(find_windows(self._reference, self._panel, notable, kb))
        is_wanted = np.zeros(len(self._panel), bool)
        is_wanted[np.concatenate(windows)] = True
        pages = self._corrected.pages(["PLACE"])
        rows = np.flatnonzero(np.concatenate([is_wanted[page["PLACE"]] for page in pages]))
        variants = self._variants(rows, ["CHR", "BP", "SNP", "A1", "A2"])
        places = variants["PLACE"].to_numpy().astype(np.int64)
        # The scans lack the variants that failed a filter.
        lines = (places.searchsorted(window).clip(max=len(places) - 1) for window in windows)
        return [variants[x[places[x] == window]] for x, window in zip(lines, windows, strict=True)]

    def _variants(self, rows: Indices, columns: list[str]) -> pl.DataFrame:
        table = self._corrected.take(rows, [*columns, "PLACE", "BETA", "LOG10P"])
        z = np.where(table["BETA"].is_null(), np.nan, signed_z(table))
        return table.hstack(self._panel.take(table["PLACE"].to_numpy(), PLACING)).with_columns(Z=z)

    def _shares(self, loci: pl.DataFrame, leads: Indices) -> Floats:
        shares = np.full((len(loci), len(self._values.inputs)), np.nan)
        of_proxy = np.flatnonzero(loci["SCANS"].str.contains("proxy"))
        if shares.size and len(of_proxy):
            variants = self._panel.take(leads[of_proxy], ["CHR", *PLACING])
            for group in variants.with_columns(NUMBER=of_proxy).partition_by("SEGMENT", "CHR"):
                reference = self._reference(group["CHR"][0])
                shares[group["NUMBER"].to_numpy()] = self._values.shares(reference, group)
        return shares

    def _colocalise(
        self,
        mapped: MappedWindow,
        numbers: Indices,
        places: Indices,
        scan: InputScan,
        evidence: dict[str, Floats],
    ) -> None:
        """Fills in the `evidence` of the window's loci, for the inputs that they move."""
        is_associated = evidence["LOG10P"][numbers] >= ASSOCIATED
        z = scan.z_at(places)
        for input in np.flatnonzero(is_associated.any(axis=0)).tolist():
            correlation = float(self._values.error_correlations[input])
            loci = np.flatnonzero(is_associated[:, input])
            for at, found in mapped.sharing(z[input], correlation, loci).items():
                evidence["PP_SHARED"][numbers[at], input] = found.shared
                evidence["PP_DISTINCT"][numbers[at], input] = found.distinct
