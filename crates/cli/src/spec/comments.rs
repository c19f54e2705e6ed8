//! Carries a YAML document's comments over to the text that replaces it.

use std::collections::BTreeMap;

use serde_saphyr::granit_parser::{Event, Parser};

/// Lines are counted from 1.
#[derive(Default)]
struct Outline {
    /// Each key's line and path, in the order of the text.
    keys: Vec<(usize, Vec<String>)>,
    comments: Vec<(usize, String)>,
}

/// A mapping or a sequence that has begun and not ended.
struct Open {
    is_mapping: bool,
    /// How many keys and values, or items, it has had.
    nodes: usize,
    /// The latest key or index.
    step: String,
}

impl Outline {
    fn of(text: &str) -> Self {
        let mut outline = Self::default();
        let mut open = Vec::<Open>::new();
        for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
            match &event {
                Event::Comment(comment, _) => outline.comments.push((span.start.line(), comment.to_string())),
                Event::MappingEnd | Event::SequenceEnd => {
                    open.pop();
                }
                Event::Scalar(..) | Event::Alias(_) | Event::MappingStart(..) | Event::SequenceStart(..) => {
                    let is_key = open.last_mut().is_some_and(|parent| parent.count(&event));
                    if is_key {
                        outline.keys.push((span.start.line(), open.iter().map(|parent| parent.step.clone()).collect()));
                    }
                    if let Event::MappingStart(..) | Event::SequenceStart(..) = event {
                        let is_mapping = matches!(event, Event::MappingStart(..));
                        open.push(Open { is_mapping, nodes: 0, step: String::new() });
                    }
                }
                _ => {}
            }
        }
        outline
    }
}

impl Open {
    /// Says whether the node is a key.
    fn count(&mut self, node: &Event<'_>) -> bool {
        let is_key = self.is_mapping && self.nodes.is_multiple_of(2);
        match node {
            Event::Scalar(key, ..) if is_key => self.step = key.to_lowercase(),
            _ if !self.is_mapping => self.step = self.nodes.to_string(),
            _ => {}
        }
        self.nodes += 1;
        is_key
    }
}

/// Puts each comment above the key that it stood beside or above. If that key is gone, its parent takes its place.
pub fn carry_over(old: &str, new: &str) -> String {
    let before = Outline::of(old);
    let after = Outline::of(new);
    let new_lines: BTreeMap<_, _> = after.keys.iter().map(|(line, path)| (path.as_slice(), *line)).collect();
    let new_line_of =
        |path: &[String]| (1..=path.len()).rev().find_map(|depth| new_lines.get(path.get(..depth)?).copied());
    let end = new.lines().count() + 1;

    let mut above = BTreeMap::<usize, Vec<String>>::new();
    for (line, comment) in before.comments {
        let next_key = before.keys.partition_point(|(key_line, _)| *key_line < line);
        let new_line = match before.keys.get(next_key) {
            _ if next_key == 0 => 1,
            Some((_, path)) => new_line_of(path).unwrap_or(1),
            None => end,
        };
        above.entry(new_line).or_default().push(comment);
    }
    let mut text = String::new();
    for (line, number) in new.split_inclusive('\n').chain([""]).zip(1..) {
        let indent = " ".repeat(line.len() - line.trim_start_matches(' ').len());
        for comment in above.remove(&number).unwrap_or_default() {
            text += &format!("{indent}#{comment}\n");
        }
        text.push_str(line);
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn comments_stay_with_their_keys() {
        let old = "# Owned by payments\r\nkind: Function\r\nspec:\r\n    functionTimeout: 60 # the import is slow\r\n    \
            # no longer read\r\n    gone: 'a # b'\r\n    secrets:\r\n    # rotated monthly\r\n    - name: key\r\n# the end\r\n";
        let new = "apiVersion: v1\nkind: Function\nspec:\n  secrets:\n    - name: key\n  functionTimeout: 7\n";
        let expected = "# Owned by payments\napiVersion: v1\nkind: Function\n# no longer read\nspec:\n  secrets:\n    \
            # rotated monthly\n    - name: key\n  # the import is slow\n  functionTimeout: 7\n# the end\n";
        assert_eq!(super::carry_over(old, new), expected);
    }
}
