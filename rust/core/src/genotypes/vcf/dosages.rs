//! The FORMAT fields that hold dosages, each on its own scale.

use super::record::{ABSENT, Call, Site};

/// Imputation programs round, so a dosage may stray this far outside its range.
pub const ROUNDING: f64 = 0.01;
const WAY_OUT: &str = "--hard-calls uses GT instead";

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    /// Expected copies of each ALT allele. Only GT can say how many chromosomes it counts.
    Ds,
    /// The chance that each haplotype has the ALT allele.
    Hds,
    /// The chance of each genotype, as it is or phred-scaled.
    Gp,
}

impl Field {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ds => "DS",
            Self::Hds => "HDS",
            Self::Gp => "GP",
        }
    }

    /// The best field that a record has, with whatever `find` gives for its name.
    pub fn choose<T>(site: &Site, find: impl Fn(&str) -> Option<T>) -> Option<(Self, T)> {
        let order = if find("GT").is_none() && site.may_be_haploid() {
            [Self::Hds, Self::Gp, Self::Ds]
        } else {
            [Self::Ds, Self::Hds, Self::Gp]
        };
        let mut usable = order.into_iter().filter(|x| *x != Self::Hds || site.alts.len() == 1);
        usable.find_map(|field| Some((field, find(field.name())?)))
    }
}

pub struct Dosages {
    pub field: Field,
    /// By sample and ALT allele; NaN where missing. DS is as written, and the others from 0 to 2.
    pub values: Vec<f64>,
    /// Whose HDS or GP is of one chromosome. Empty for DS.
    pub haploid: Vec<bool>,
    alts: usize,
    numbers: Vec<f64>,
}

impl Dosages {
    pub fn new(field: Field, samples: usize, alts: usize) -> Self {
        let haploid = vec![false; if field == Field::Ds { 0 } else { samples }];
        Self { field, values: vec![f64::NAN; samples * alts], haploid, alts, numbers: Vec::new() }
    }

    /// Takes one sample's numbers, as text with commas between them.
    #[inline]
    pub fn parse(&mut self, sample: usize, text: &[u8], call: Option<Call>) -> Result<(), String> {
        let field = self.field;
        let number = |item: &[u8]| match item {
            b"." | b"" => Ok(f64::NAN),
            _ => fast_float2::parse(item)
                .map_err(|_| format!("{} is '{}'", field.name(), text.escape_ascii())),
        };
        if field == Field::Ds
            && let Ok((dosage, length)) = fast_float2::parse_partial(text)
            && length == text.len()
        {
            self.values[sample * self.alts] = dosage;
            return Ok(());
        }
        self.numbers.clear();
        for item in text.split(|byte| *byte == b',') {
            self.numbers.push(number(item)?);
        }
        self.convert(sample, call)
    }

    /// Takes one sample's numbers, with NaN for a missing one.
    pub fn set(
        &mut self,
        sample: usize,
        numbers: impl Iterator<Item = f64>,
        call: Option<Call>,
    ) -> Result<(), String> {
        self.numbers.clear();
        self.numbers.extend(numbers);
        self.convert(sample, call)
    }

    fn convert(&mut self, sample: usize, call: Option<Call>) -> Result<(), String> {
        let Some(last) = self.numbers.iter().rposition(|x| !x.is_nan()) else { return Ok(()) };
        let numbers = &mut self.numbers[..=last];
        let out = &mut self.values[sample * self.alts..][..self.alts];
        match self.field {
            Field::Ds if numbers.len() > out.len() => {
                return Err(format!("DS has {} values, but ALT lists {}", last + 1, out.len()));
            }
            Field::Ds => out[..=last].copy_from_slice(numbers),
            Field::Hds => self.haploid[sample] = from_haplotypes(numbers, call, &mut out[0])?,
            Field::Gp => self.haploid[sample] = from_genotypes(numbers, call, out)?,
        }
        Ok(())
    }
}

fn is_haploid(call: Option<Call>) -> bool {
    matches!(call, Some([(0..), ABSENT]))
}

/// Returns whether the sample is haploid.
fn from_haplotypes(chances: &[f64], call: Option<Call>, out: &mut f64) -> Result<bool, String> {
    if chances.len() > 2 || chances.iter().any(|x| *x < -ROUNDING || *x > 1.0 + ROUNDING) {
        return Err(format!("HDS is {chances:?}; it must be one or two numbers from 0 to 1"));
    }
    let chance = |at: usize| chances.get(at).map_or(f64::NAN, |x| x.clamp(0.0, 1.0));
    let haploid = is_haploid(call) || (chances.len() == 1 && !matches!(call, Some([_, (0..)])));
    *out = chance(0) + chance(usize::from(!haploid));
    Ok(haploid)
}

/// Returns whether the sample is haploid.
fn from_genotypes(
    chances: &mut [f64],
    call: Option<Call>,
    out: &mut [f64],
) -> Result<bool, String> {
    let alleles = out.len() + 1;
    let is_short = chances.len() == alleles;
    // A site without an ALT allele has one genotype.
    let is_partial = chances.len() == 1 || (is_short && matches!(call, Some([_, (0..)])));
    if is_partial || chances.iter().any(|x| x.is_nan()) {
        return Ok(false);
    }
    if !is_short && chances.len() != alleles * (alleles + 1) / 2 {
        return Err(format!("GP has {} values for {alleles} alleles; {WAY_OUT}", chances.len()));
    }
    // The least likely of two genotypes has a phred score of 3 or more.
    let is_phred = chances.iter().any(|x| *x > 2.0);
    let mut total: f64 = chances.iter().sum();
    if chances.iter().any(|x| *x < 0.0) || (!is_phred && total > 1.1) {
        return Err(format!(
            "GP is {chances:?}, neither probabilities nor phred scores; {WAY_OUT}"
        ));
    }
    if is_phred {
        // Callers write these, and a filter that blanks a doubtful GT leaves them behind.
        if call.is_some_and(|call| call[0] < 0) {
            return Ok(false);
        }
        chances.iter_mut().for_each(|x| *x = 10f64.powf(*x / -10.0));
        total = chances.iter().sum();
    }
    for (allele, dosage) in (1..).zip(out) {
        let copies: f64 = if is_short {
            2.0 * chances[allele]
        } else if is_haploid(call) && alleles == 2 {
            // Writers that pad a haploid sample put ALT's chance in either place.
            2.0 * (chances[1] + chances[2])
        } else {
            // Genotypes run 0/0, 0/1, 1/1, 0/2, 1/2, 2/2.
            let with = |other: usize| {
                let high = allele.max(other);
                chances[high * (high + 1) / 2 + allele.min(other)]
            };
            (0..alleles).map(with).sum::<f64>() + with(allele)
        };
        // All zeros mean missing, and give NaN.
        *dosage = copies / total;
    }
    Ok(is_short || is_haploid(call))
}
