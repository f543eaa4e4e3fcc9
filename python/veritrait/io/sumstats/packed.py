"""Cells that hold several values."""

import polars as pl

VCF_KEYS = {
    "BETA": ["ES"],
    "SE": ["SE"],
    "Z": ["EZ"],
    "LOG10P": ["LP"],
    "EAF": ["AF"],
    "N": ["SS", "NS"],
    "N_EFFECTIVE": ["NE"],
    "INFO": ["SI"],
    "RSID": ["ID"],
}
HTP_KEYS = {"BETA": "REGENIE_BETA", "SE": "REGENIE_SE", "LOG10P": "LOG10P", "INFO": "INFO"}
MARKER = (
    r"^(?i)(?:chr)?(?<CHR>\d{1,2}|XY|X|Y|MT?)[:_-](?<BP>\d{1,10})"
    r"(?:[:_-](?<REF>[ACGT]+)[:_/>-](?<ALT>[ACGT]+))?(?:$|[:_-])"
)
"""A name such as 1:1000, chr1_1000_A_G_b38 or 1:1000_A/G_rs7."""


def _detail(key: str) -> pl.Expr:
    return pl.col("DETAILS").str.extract(rf"(?:^|;){key}=([^;]*)")


def unpack_vcf(frame: pl.DataFrame) -> pl.DataFrame:
    """Gives text. Rows may differ in their FORMAT."""
    formats = {text: text.split(":") for text in frame["FORMAT"].drop_nulls().unique()}
    width = max(map(len, formats.values()), default=1)
    values = frame["STUDY"].str.split_exact(":", width - 1).struct.unnest()
    columns = {}
    for role, wanted in VCF_KEYS.items():
        cells = [
            pl.when(pl.col("FORMAT") == text).then(values[:, keys.index(key)])
            for key in wanted
            for text, keys in formats.items()
            if key in keys
        ]
        if cells:
            columns[role] = pl.coalesce(cells).replace(".", None)
    # The header counts everyone in a study of a quantitative trait as a control.
    columns["N_CASE"] = pl.col("N_CASE").fill_null(0)
    columns["UNRELIABLE"] = (~pl.col("UNRELIABLE").is_in(["PASS", "."])).cast(pl.String)
    columns["SNP"] = pl.coalesce(pl.col("SNP").replace(".", None), _detail("RSID"))
    return frame.with_columns(**columns)


def unpack_htp(frame: pl.DataFrame) -> pl.DataFrame:
    """regenie leaves the controls blank for a quantitative trait."""
    counted = frame["N_CASE"].count()
    if (frame["N_CONTROL"] > 0).any() if counted else (frame["L95"] > 0).all():
        frame = frame.with_columns(OR=pl.coalesce("OR", "BETA"), BETA=pl.lit(None, pl.Float64))
    details = {role: _detail(key).cast(pl.Float64, strict=False) for role, key in HTP_KEYS.items()}
    return frame.with_columns(
        **{role: pl.coalesce(values, role) for role, values in details.items()},
        # Without Firth's correction, Effect comes from the counts alone, ignoring the covariates.
        OR=pl.when(details["BETA"].is_null()).then("OR"),
        N_CONTROL=pl.col("N_CONTROL").fill_null(0),
    )


def marker_parts(names: pl.Series) -> pl.DataFrame:
    """CHR, BP, REF and ALT, as far as each name gives them."""
    parts = names.str.extract_groups(MARKER).struct.unnest()
    return parts.with_columns(pl.col("BP").cast(pl.Int64), pl.col("REF", "ALT").str.to_uppercase())
