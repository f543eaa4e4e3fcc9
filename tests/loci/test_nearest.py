"""Files of genes, and each locus's nearest."""

import gzip
import os

import numpy as np
import polars as pl
import pytest
import veritrait as vt
from veritrait.io.gene_spans import read_genes
from veritrait.loci.nearest import HUMAN_LENGTHS, genes_for, with_nearest

GENES = [("1", 101, 900, "A;1", "+"), ("1", 5001, 7000, "B", "-"), ("X", 11, 20, "C", "+")]
FILES = {
    "gencode.gtf": """##description: GRCh38
chr1|H|gene|101|900|.|+|.|gene_id "E1"; gene_type "protein_coding"; gene_name "A%3B1";
chr1|H|exon|101|200|.|+|.|gene_id "E1"; gene_type "protein_coding"; gene_name "A%3B1";
chr1|H|gene|2000|2100|.|+|.|gene_id "E4"; gene_type "lncRNA"; gene_name "NONCODING";
chr1|H|gene|5001|7000|.|-|.|gene_id "E2"; gene_type "protein_coding"; gene_name "B";
chrX|H|gene|11|20|.|+|.|gene_id "C"; gene_type "protein_coding";
""",
    "exons.gtf": """chr1|r|exon|101|200|.|+|.|gene_id "A%3B1"; transcript_id "t1";
chr1|r|exon|700|800|.|+|.|gene_id "A%3B1"; transcript_id "t1";
chr1|r|exon|750|900|.|+|.|gene_id "A%3B1"; transcript_id "t2";
chr1|r|exon|5001|7000|.|-|.|gene_id "B"; transcript_id "t3";
chrX|r|exon|11|20|.|+|.|gene_id "C"; transcript_id "t4";
""",
    "ensembl.gff3": """##gff-version 3
##sequence-region   1 1 10000
1|e|gene|101|900|.|+|.|ID=gene:E1;Name=A%3B1;biotype=protein_coding;description=5" end
1|e|mRNA|101|900|.|+|.|ID=transcript:T1;Parent=gene:E1;Name=A-201
###
1|e|ncRNA_gene|2000|2100|.|+|.|ID=gene:E4;Name=NONCODING;biotype=lncRNA
1|e|gene|5001|7000|.|-|.|ID=gene:E2;Name=B;biotype=protein_coding
X|e|gene|11|20|.|+|.|ID=gene:C;biotype=protein_coding
##FASTA
>1
ACGT
""",
    "refseq.gff": """##gff-version 3
NC_000067.7|R|region|1|10000|.|+|.|ID=r;Name=1;chromosome=1;gbkey=Src;genome=chromosome
NC_000067.7|R|gene|101|900|.|+|.|ID=gene-A;Name=A%3B1;gene_biotype=protein_coding
NC_000067.7|R|gene|5001|7000|.|-|.|ID=gene-B;gene=B;gene_biotype=protein_coding
NC_000086.8|R|region|1|500|.|+|.|ID=s;Name=X;chromosome=X;gbkey=Src;genome=chromosome
NC_000086.8|R|gene|11|20|.|+|.|ID=gene-C;Name=C;gene_biotype=protein_coding
""",
    "transcripts.bed": """track name=genes description="Some genes"
chr1|100|800|A;1|0|+
chr1|300|900|A;1|0|+
chr1|5000|7000|B|0|-
chrX|10|20|C|0|+
""",
    "table.csv": "GENE,CHR,START,END,STRAND\nA;1,1,101,900,+\nB,1,5001,7000,-\nC,23,11,20,+\n",
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("packed", [False, True])
def test_every_format_gives_the_same_genes(tmp_path, name, packed):
    text = FILES[name].replace("|", "\t")
    path = tmp_path / (name + ".gz" * packed)
    path.write_bytes(
        gzip.compress(text.replace("\n", "\r\n").encode()) if packed else text.encode()
    )
    assert read_genes(path).genes.filter("CODING").drop("CODING").rows() == GENES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chr1|10|20\n", "fourth"),
        ("chr1|30|20|A\n", "ends before it starts"),
        (FILES["gencode.gtf"] + "chr1|H|gene|1", "truncated"),
        (FILES["gencode.gtf"].replace("5001", "soon"), "'soon' is not a position"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    (tmp_path / "genes").write_text(text.replace("|", "\t"))
    with pytest.raises(vt.InputError, match=message):
        read_genes(tmp_path / "genes")


def test_the_nearest_gene_is_the_one_that_a_search_of_all_finds():
    rng = np.random.default_rng(0)
    starts = rng.integers(1, 10**6, 60)
    genes = pl.DataFrame({"START": starts, "END": starts + rng.integers(1, 50_000, 60)}).select(
        "START", "END", CHR=pl.lit("1"), GENE=pl.format("g{}", pl.int_range(60))
    )
    loci = pl.DataFrame({"CHR": ["2"] + ["1"] * 99, "BP": rng.integers(1, 10**6, 100)})
    named = with_nearest(loci, read_genes(genes).genes)
    assert named.row(0)[2:] == (None, None)
    for _, position, gene, distance in named[1:].rows():
        assert (distance, gene) == min(
            (max(start - position, position - end, 0), abs(start - position), name)
            for start, end, _, name in genes.rows()
        )[::2]


def genome(lengths):
    """As genes, and as variants."""
    pieces = [
        pl.DataFrame({"CHR": str(number), "BP": np.linspace(1, length - 20_000, 200).astype(int)})
        for number, length in enumerate(lengths, 1)
    ]
    return pl.concat(pieces).with_columns(START="BP", END=pl.col("BP") + 9, GENE=pl.lit("g"))


MOUSE = [195, 182, 160, 157, 152, 150, 145, 130, 124, 131, 122, 120, 121, 125, 104, 98, 95, 91, 61]
GENOMES = {name: genome(lengths) for name, lengths in HUMAN_LENGTHS.items()}
GENOMES["mouse"] = genome([10**6 * length for length in MOUSE])
GENOMES["short"] = genome([length // 2 for length in HUMAN_LENGTHS["GRCh38"]])


@pytest.mark.parametrize("name", GENOMES)
def test_the_right_genome_passes_even_with_one_chromosome(name):
    for variants in (GENOMES[name], GENOMES[name].filter(CHR="17")):
        assert len(genes_for(GENOMES[name], [variants])) == len(GENOMES[name])


@pytest.mark.parametrize(
    ("genes", "variants", "message"),
    [
        ("GRCh38", "GRCh37", "is on GRCh38.* as on GRCh37"),
        ("GRCh37", "GRCh38", "is on GRCh37.* as on GRCh38"),
        ("mouse", "GRCh38", "19 numbered chromosomes"),
        ("GRCh38", "mouse", "far past the last gene"),
        ("short", "GRCh38", "far past the last gene"),
    ],
)
def test_another_build_or_species_is_refused(genes, variants, message):
    with pytest.raises(vt.InputError, match=message):
        genes_for(GENOMES[genes], [GENOMES[variants]])


def test_what_a_file_says_of_its_genome_is_believed(tmp_path):
    for name, message in {"gencode.gtf": "is on GRCh38", "refseq.gff": "has 10,000 bases"}.items():
        (tmp_path / name).write_text(FILES[name].replace("|", "\t"))
        with pytest.raises(vt.InputError, match=message):
            genes_for(tmp_path / name, [GENOMES["GRCh37"].filter(CHR="1")])
    with pytest.warns(vt.InputWarning, match="stop far short"):
        genes_for(GENOMES["GRCh38"], [GENOMES["short"]])


def test_a_bed_file_through_a_pipe_is_refused_by_name():
    reading, writing = os.pipe()
    os.write(writing, b"1\t100\t200\tG\n")
    os.close(writing)
    with pytest.raises(vt.InputError, match="cannot come through a pipe"):
        read_genes(f"/dev/fd/{reading}")
    os.close(reading)
