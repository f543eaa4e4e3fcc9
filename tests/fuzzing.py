"""Damages small files at random and reads them: each must give a result or a plain error.

For a longer run than the tests make: python tests/fuzzing.py SECONDS [FIRST_SEED]
"""

import faulthandler
import itertools
import resource
import struct
import sys
import tempfile
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import veritrait as vt

SAMPLES = 6
AWKWARD = [
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\0\0\0\0",
    b"\xff\xff",
    b"\x80",
    b"\x21",
    b"\1",
]
WORDS = b"1e999 -1e999 1e-99999 nan inf -1 0 99999999999999999999".split()
WORDS += b'. NA " , ; # 1e 0x1 \xc3\xa9 ^a$ *'.split()
WORDS += [b"", b"\t", b"\n", b" ", b"\r", b"1/99999999999", b"|", b":", b"\xc2\xb2"]


def bgen(layout, compression):
    def text(value):
        return struct.pack("<H", len(value)) + value

    ids = b"".join(text(b"s%d" % at) for at in range(SAMPLES))
    ids = struct.pack("<II", len(ids) + 8, SAMPLES) + ids
    forms = (
        [(2, 2, 0, 8), (3, 2, 0, 5), (2, 2, 1, 16), (2, 1, 0, 32)] if layout == 2 else [(2,) * 4]
    )
    flags = 1 << 31 | layout << 2 | compression
    data = struct.pack("<IIII4sI", 20 + len(ids), 20, len(forms), SAMPLES, b"bgen", flags) + ids
    for alleles, ploidy, phased, bits in forms:
        data += struct.pack("<I", SAMPLES) * (layout == 1) + text(b"v") + text(b"rs1") + text(b"1")
        data += struct.pack("<I", 100) + struct.pack("<H", alleles) * (layout == 2)
        data += b"".join(struct.pack("<I", 1) + base for base in [b"A", b"C", b"G"][:alleles])
        body = struct.pack("<3H", 32768, 0, 0) * SAMPLES
        if layout == 2:
            stored = (
                ploidy * (alleles - 1)
                if phased or ploidy == 1
                else alleles * (alleles + 1) // 2 - 1
            )
            body = struct.pack("<IHBB", SAMPLES, alleles, ploidy, ploidy) + bytes(
                [ploidy] * SAMPLES
            )
            body += bytes([phased, bits]) + b"\1" * -(-SAMPLES * stored * bits // 8)
        if compression:
            body = struct.pack("<I", len(body)) * (layout == 2) + zlib.compress(body)
        data += struct.pack("<I", len(body)) * (layout == 2 or compression) + body
    return data


BED = {
    "g.bed": b"\x6c\x1b\x01" + bytes([0x1B, 0x0E, 0xE4, 0x03]),
    "g.bim": b"1\trs1\t0\t100\tA\tG\nX\trs2\t0.5\t200\tC\tT\n",
    "g.fam": b"".join(b"f s%d 0 0 %d -9\n" % (at, 1 + at % 2) for at in range(SAMPLES)),
}
VCF = b"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\tc\n"
VCF += b"1\t5\trs1\tA\tC,G\t.\t.\t.\tGT\t0/1\t2|1\t./.\n"
VCF += b"X\t9\t.\tA\tC\t.\t.\t.\tGT:DS\t1:0.9\t0/0:0\t.\n"
STATISTICS = [
    b"CHR\tBP\tSNP\tA1\tA2\tEAF\tN\tBETA\tSE\tP\n1\t100\trs1\tA\tG\t0.2\t90\t0.5\t0.1\t3e-400\n"
    b"23\t200\trs2\tC\tT\t0.4\t90\t-0.1\t0.1\t0.3\n",
    b"#CHROM POS ID REF ALT A1 TEST OBS_CT OR LOG(OR)_SE LOG10_P\n"
    b"1 100 rs1 G A A ADD 9 1.2 0.1 9\n",
    b"MarkerName,Allele1,Allele2,Weight,Zscore,P-value\nrs1,a,g,90,6.1,0\nrs2,c,t,90,1,0.3\n",
]


def scan(path):
    genotypes = vt.GenotypeFiles(**{{"bed": "bfile"}.get(path.suffix[1:], path.suffix[1:]): path})
    opened = genotypes.open(threads=1)
    values = opened.read()
    assert not (values < 0).any()
    assert not (values > 2).any()
    vt.scan(opened, np.sin(np.arange(len(values))), threads=1)


def clump(path):
    vt.read_sumstats(path)
    vt.clump(path.with_name("g"), path, threads=1)


TARGETS = {
    "bed": (lambda path: scan(path.with_suffix(".bed")), list(BED.items())),
    "bgen": (scan, [("g.bgen", bgen(*form)) for form in [(2, 0), (2, 0), (2, 1), (1, 0), (1, 1)]]),
    "vcf": (scan, [("g.vcf", VCF)]),
    "statistics": (clump, [("s.txt", content) for content in STATISTICS]),
}


def damage(data, rng, is_text):
    data = bytearray(data)
    for _ in range(rng.geometric(0.5)):
        at = int(rng.integers(len(data) + 1))
        length = int(rng.geometric(0.3))
        kind = rng.random()
        if kind < 0.55:
            piece = (pool := WORDS if is_text else AWKWARD)[rng.integers(len(pool))]
            data[at : at + (length if is_text else len(piece))] = piece
        elif kind < 0.85:
            data[at : at + 1] = bytes([rng.integers(256 if rng.random() < 0.5 else 40)])
        elif kind < 0.95:
            data[at:at] = data[max(at - 5 * length, 0) : at]
        else:
            del data[at:]
    return bytes(data)


def attempt(target, seed, folder):
    """Whether the damaged file was read. Anything but a plain error is raised."""
    rng = np.random.default_rng(seed)
    (read, seeds) = TARGETS[target]
    name, data = seeds[rng.integers(len(seeds))]
    for other, content in BED.items():
        (folder / other).write_bytes(content)
    (folder / name).write_bytes(damage(data, rng, not name.endswith((".bed", ".bgen"))))
    try:
        with warnings.catch_warnings(action="ignore", category=vt.InputWarning):
            read(folder / name)
    except vt.InputError:
        return False
    return True


def main():
    end = time.monotonic() + float(sys.argv[1])
    failures = {}
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as folder:
        for seed in itertools.count(first := int(sys.argv[2]) if sys.argv[2:] else 0):
            for target in TARGETS:
                faulthandler.dump_traceback_later(10, exit=True)
                try:
                    attempt(target, seed, Path(folder))
                except KeyboardInterrupt:
                    raise
                except BaseException as error:  # A Rust panic is no Exception.
                    failures.setdefault((target, repr(error)[:70]), seed)
            if time.monotonic() > end:
                break
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(
        f"{seed - first + 1:,} files of content kind, in at most {peak} MiB",
        *failures.items(),
        sep="\n",
    )
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
