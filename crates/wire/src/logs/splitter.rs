use super::MAX_LINE_BYTES;

/// Makes lines of output that comes in pieces.
#[derive(Default)]
pub struct Splitter(Vec<u8>);

impl Splitter {
    pub fn feed(&mut self, piece: &[u8], mut emit: impl FnMut(&str)) {
        for part in piece.split_inclusive(|&byte| byte == b'\n') {
            let text = part.strip_suffix(b"\n");
            self.0.extend_from_slice(text.unwrap_or(part));
            while self.0.len() > MAX_LINE_BYTES {
                // The cut must not fall in the middle of a character.
                let cut = (MAX_LINE_BYTES - 3..=MAX_LINE_BYTES).rfind(|&at| self.0[at] & 0xC0 != 0x80);
                let line = self.0.drain(..cut.unwrap_or(MAX_LINE_BYTES));
                emit(&String::from_utf8_lossy(line.as_slice()));
            }
            if text.is_some() {
                self.end_line(&mut emit);
            }
        }
    }

    /// Gives a last line that has no line feed.
    pub fn finish(&mut self, emit: impl FnMut(&str)) {
        if !self.0.is_empty() {
            self.end_line(emit);
        }
    }

    fn end_line(&mut self, mut emit: impl FnMut(&str)) {
        emit(&String::from_utf8_lossy(self.0.strip_suffix(b"\r").unwrap_or(&self.0)));
        self.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_however_the_pieces_fall() {
        let long = "€".repeat(4000);
        let text = format!("one\r\n\n{long}\n  last");
        for step in [1, 7, 5000, usize::MAX] {
            let mut splitter = Splitter::default();
            let mut lines = Vec::new();
            for piece in text.as_bytes().chunks(step) {
                splitter.feed(piece, |line| lines.push(line.to_owned()));
            }
            splitter.finish(|line| lines.push(line.to_owned()));
            assert_eq!(lines, ["one", "", &long[..8190], &long[8190..], "  last"]);
        }
    }
}
