"""Writes small VCF files."""

FORMATS = {"GT": ("1", "String"), "DS": ("A", "Float"), "HDS": (".", "Float"), "GP": ("G", "Float")}


def write_vcf(path, *records, meta=()):
    """Each record is a chromosome, a position, the FORMAT and the samples' cells."""
    contigs = [f"##contig=<ID={name}>" for name in dict.fromkeys(x[0] for x in records)]
    formats = [
        f'##FORMAT=<ID={name},Number={number},Type={kind},Description="">'
        for name, (number, kind) in FORMATS.items()
        if not any(f"FORMAT=<ID={name}," in line for line in meta)
    ]
    ids = [f"s{at}" for at in range(len(records[0][3]))]
    rows = [["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *ids]]
    for at, (chromosome, position, fields, cells) in enumerate(records):
        rows.append([chromosome, str(position), f"v{at}", "A", "G", ".", ".", ".", fields, *cells])
    lines = ["##fileformat=VCFv4.3", *meta, *contigs, *formats, *map("\t".join, rows)]
    path.write_text("\n".join(lines) + "\n")
    return path


def calls(counts, haploid=()):
    """GT cells for counts of ALT from 0 to 2, with one allele for the `haploid` samples."""
    cells = [["0/0", "0/1", "1/1"][count] for count in counts]
    return [cell[0] if at in haploid else cell for at, cell in enumerate(cells)]
