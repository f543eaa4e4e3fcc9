//! The shape of a text table. A parser that skips columns does not notice a short or a long row.

use memchr::memchr_iter;

/// How many lines `text` has, and whether each has exactly `width` fields. Quotes are not heeded.
pub fn measure(text: &[u8], separator: u8, width: usize) -> (usize, bool) {
    let unended = (!text.ends_with(b"\n")).then_some(text.len());
    let mut lines = 0;
    let mut is_rectangular = true;
    let mut start = 0;
    for end in memchr_iter(b'\n', text).chain(unended) {
        lines += 1;
        is_rectangular &= memchr_iter(separator, &text[start..end]).count() + 1 == width;
        start = end + 1;
    }
    (lines, is_rectangular)
}

#[cfg(test)]
mod tests {
    use super::measure;

    #[test]
    fn a_long_row_does_not_make_up_for_a_short_one() {
        assert_eq!(measure(b"a,b\nc,d\n", b',', 2), (2, true));
        assert_eq!(measure(b"a,b\nc,d", b',', 2), (2, true));
        assert_eq!(measure(b"a\nb,c,d\n", b',', 2), (2, false));
    }
}
