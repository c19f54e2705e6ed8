//! Durations as Go writes them: `90s`, `1h30m`, `1.5h`.

const UNITS: [(&str, f64); 8] =
    [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 6e10), ("h", 3.6e12)];

/// Cut down to whole seconds, and at least 1.
pub fn seconds(text: &str) -> Option<i64> {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut nanoseconds = 0.0;
    if rest == "0" {
        return Some(1);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let (_, unit_nanoseconds) = UNITS.iter().find(|(name, _)| *name == unit)?;
        nanoseconds += number.parse::<f64>().ok()? * unit_nanoseconds;
        rest = after;
        if rest.is_empty() {
            let seconds = if text.starts_with('-') { 0 } else { (nanoseconds.round() / 1e9) as i64 };
            return (nanoseconds < i64::MAX as f64).then_some(seconds.max(1));
        }
    }
}
