//! A BCF header, as far as its records need it.
//!
//! Only IDs are read. bcftools and PLINK 2 accept any Number and Type for a reserved field, and
//! each record gives its own types.

use std::collections::{HashMap, HashSet};

/// The names that a BCF record refers to by number.
#[derive(Default)]
pub struct Dictionary {
    names: HashMap<usize, String>,
    seen: HashSet<String>,
    next: usize,
}

impl Dictionary {
    /// Numbers the IDs of `first`, and then of the header lines of the given kinds.
    pub fn new(header: &str, first: &[&str], kinds: &[&str]) -> Self {
        let mut dictionary = Self::default();
        first.iter().for_each(|id| dictionary.add(id, None));
        for line in header.lines() {
            if let Some((kind, rest)) = line.trim_prefix("##").split_once("=<")
                && kinds.contains(&kind)
                && let Some(id) = value(rest, "ID")
            {
                dictionary.add(id, value(rest, "IDX").and_then(|number| number.parse().ok()));
            }
        }
        dictionary
    }

    fn add(&mut self, id: &str, number: Option<usize>) {
        if self.seen.insert(id.into()) {
            let number = number.unwrap_or(self.next);
            self.next = self.next.max(number.saturating_add(1));
            self.names.insert(number, id.into());
        }
    }

    pub fn get(&self, number: usize) -> Option<&str> {
        self.names.get(&number).map(String::as_str)
    }
}

/// From `KEY=value,KEY="quoted, text">`.
fn value<'a>(pairs: &'a str, key: &str) -> Option<&'a str> {
    let mut quoted = false;
    let mut escaped = false;
    let is_separator = |letter: char| {
        quoted ^= letter == '"' && !escaped;
        escaped = letter == '\\' && !escaped;
        letter == ',' && !quoted
    };
    let mut pairs = pairs.trim_end().trim_suffix(">").split(is_separator);
    pairs.find_map(|pair| pair.trim().strip_prefix(key)?.strip_prefix('='))
}

#[test]
fn numbers_follow_the_lines_unless_idx_gives_them() {
    let header = r#"##INFO=<ID=DP,Description="x,IDX=9,\",ID=y">
##contig=<ID=1>
##FILTER=<ID=PASS>
##FORMAT=<ID=DP>
##FORMAT=<Number=1,ID=GT>
##FORMAT=<ID=DS,IDX=7>"#;
    let keys = Dictionary::new(header, &["PASS"], &["FILTER", "INFO", "FORMAT"]);
    let expected = [Some("PASS"), Some("DP"), Some("GT"), None, Some("DS")];
    assert_eq!([0, 1, 2, 3, 7].map(|number| keys.get(number)), expected);
}
