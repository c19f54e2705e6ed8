//! Searching source files and their paths.

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Empty for the root.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn stem(path: &str) -> &str {
    path.rsplit_once('.').filter(|(_, extension)| !extension.contains('/')).map_or(path, |(stem, _)| stem)
}

pub fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Some may be empty.
pub fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|character| !is_word(character))
}

pub fn first_word(text: &str) -> &str {
    words(text.trim_start()).next().unwrap_or_default()
}

pub fn has_word(text: &str, wanted: &str) -> bool {
    words(text).any(|word| word == wanted)
}

pub fn has_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

/// Without the lines that start as comments do, and without Python's docstrings.
pub fn without_comments(text: &str, comment_starts: &[&str]) -> String {
    let outside_docstrings: String = text.split("\"\"\"").step_by(2).collect();
    let is_comment = |line: &&str| comment_starts.iter().any(|start| line.trim_start().starts_with(start));
    outside_docstrings.lines().filter(|line| !is_comment(line)).flat_map(|line| [line, "\n"]).collect()
}

/// Each public name that follows one of these starts of a line, with all the text after it.
pub fn definitions<'a>(text: &'a str, starts: &[&str]) -> Vec<(&'a str, &'a str)> {
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let definition = |at: usize| {
        let rest = starts.iter().find_map(|start| text[at..].strip_prefix(start))?;
        let name = words(rest).next().filter(|name| !name.is_empty() && !name.starts_with('_'))?;
        Some((name, &rest[name.len()..]))
    };
    line_starts.filter_map(definition).take(MAX_DEFINITIONS).collect()
}

/// Of one file. Each is compared with the file's text, so their number must be bounded.
pub const MAX_DEFINITIONS: usize = 64;

/// The names of the parameters in the first parentheses. One that is a pattern has an empty name.
pub fn parameters(text: &str) -> Vec<&str> {
    let Some((_, list)) = text.split_once('(') else { return Vec::new() };
    let mut names = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    for (at, character) in list.char_indices().take(1000) {
        match character {
            ',' | ')' if depth == 0 => {
                if !list[start..at].trim().is_empty() {
                    names.push(first_word(&list[start..at]));
                }
                if character == ')' {
                    break;
                }
                start = at + 1;
            }
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth -= 1,
            _ => {}
        }
    }
    names
}

/// Its place in the list, or else after all of them.
pub fn position(list: &[&str], name: &str) -> usize {
    list.iter().position(|known| *known == name).unwrap_or(list.len())
}

/// As one word of a shell's command line.
pub fn quoted(path: &str) -> String {
    if path.chars().all(|character| is_word(character) || "./-".contains(character)) {
        return path.into();
    }
    format!("'{}'", path.replace('\'', r"'\''"))
}
