//! Kubernetes quantities, such as `250m` and `2Gi`.

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a quantity such as 2, 500m or 512Mi")]
pub struct NotAQuantity(String);

const SUFFIXES: [(&str, f64); 11] = [
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
];

fn parse(text: &str) -> Result<f64, NotAQuantity> {
    let suffixed = SUFFIXES.iter().find_map(|&(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)));
    let (number, scale) = suffixed.unwrap_or((text, 1.0));
    match number.parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok(number * scale),
        _ => Err(NotAQuantity(text.into())),
    }
}

pub fn bytes(text: &str) -> Result<u64, NotAQuantity> {
    parse(text).map(|bytes| bytes.round() as u64)
}

pub fn millicores(text: &str) -> Result<u64, NotAQuantity> {
    parse(text).map(|cores| (cores * 1000.0).round() as u64)
}

/// Shows a number of bytes in the largest unit that divides it.
pub struct Size(pub u64);

impl Size {
    fn in_largest_unit(&self) -> (u64, &'static str) {
        let units = [(30, "Gi"), (20, "Mi"), (10, "Ki")];
        let (shift, unit) = units.into_iter().find(|&(shift, _)| self.0.trailing_zeros() >= shift).unwrap_or((0, ""));
        (self.0 >> shift, unit)
    }

    /// As Kubernetes writes it.
    pub fn quantity(&self) -> String {
        let (number, unit) = self.in_largest_unit();
        format!("{number}{unit}")
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.in_largest_unit() {
            (number, "") => write!(formatter, "{number} bytes"),
            (number, unit) => write!(formatter, "{number} {unit}B"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_forms() {
        assert_eq!(bytes("768Mi").unwrap(), 768 << 20);
        assert_eq!(bytes("1.5G").unwrap(), 1_500_000_000);
        assert_eq!(bytes("1e3").unwrap(), 1000);
        assert_eq!(millicores("25m").unwrap(), 25);
        assert_eq!(millicores("2").unwrap(), 2000);
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "Mi", "-1", "inf", "NaN", "1 Gi", "1gb"] {
            assert!(bytes(text).is_err(), "{text}");
        }
    }
}
