//! The paths that a trigger takes: literal text, `{name}` and `{name:regex}`.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::Range;

use regex_automata::Input;
use regex_automata::nfa::thompson::backtrack::{self, BoundedBacktracker, Cache};
use regex_automata::nfa::thompson::{self, NFA, State, Transition};
use regex_automata::util::primitives::StateID;
use regex_automata::util::syntax;

/// Of a route, and of a path that a template is to match.
pub const MAX_PATH_BYTES: usize = 1024;
const MAX_VARIABLES: usize = 16;
const MAX_STATES: usize = 2048;
/// Stops the compiler long before a pattern has all its states.
const MAX_COMPILER_BYTES: usize = 512 * 1024;
/// Two templates that take longer to tell apart count as overlapping.
const MAX_OVERLAP_STEPS: usize = 50_000;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PatternError {
    #[error("must start with '/' and have at most {MAX_PATH_BYTES} bytes")]
    Shape,
    #[error("has unbalanced braces")]
    Braces,
    #[error("must name each variable with letters, digits and -_.")]
    Name,
    #[error("must have at most {MAX_VARIABLES} variables")]
    Variables,
    #[error("has an invalid regular expression for {0:.64}")]
    Regex(String),
    #[error("has regular expressions that are too large, or that do not fit together")]
    Size,
}

#[derive(Debug)]
pub struct Pattern {
    text: String,
    covers_subpaths: bool,
    template: Option<Template>,
}

#[derive(Debug)]
struct Template {
    /// Its time is at most the product of its states and the path's length.
    matcher: BoundedBacktracker,
    /// Each name, and the number of its group. Group 1 is all that the template itself takes.
    variables: Vec<(String, usize)>,
}

impl Pattern {
    pub fn new(text: &str, covers_subpaths: bool) -> Result<Self, PatternError> {
        if !text.starts_with('/') || text.len() > MAX_PATH_BYTES {
            return Err(PatternError::Shape);
        }
        let template = text.contains(['{', '}']).then(|| Template::new(text, covers_subpaths)).transpose()?;
        Ok(Self { text: text.into(), covers_subpaths, template })
    }

    pub fn is_template(&self) -> bool {
        self.template.is_some()
    }

    pub fn covers_subpaths(&self) -> bool {
        self.covers_subpaths
    }

    /// What every path that it takes starts with: all of its text, or the segments before its first variable.
    pub fn start(&self) -> &str {
        match self.text.split_once('{') {
            Some((literal, _)) => literal.trim_end_matches(|character| character != '/'),
            None => &self.text,
        }
    }

    /// The most steps that matching takes for each byte of a path.
    pub fn cost(&self) -> usize {
        let Some(template) = &self.template else { return 0 };
        template.matcher.get_nfa().states().len().saturating_sub(self.start().len())
    }

    pub fn matches(&self, path: &[u8]) -> bool {
        if let Some(template) = &self.template {
            return template.search(path, |matcher, cache| matcher.try_is_match(cache, path).ok()).unwrap_or(false);
        }
        match path.strip_prefix(self.text.as_bytes()) {
            Some([]) => true,
            Some([next, ..]) => self.covers_subpaths && (*next == b'/' || self.text.ends_with('/')),
            None => false,
        }
    }

    /// For a path that it matches: how many bytes it takes, and where each variable's value is.
    pub fn capture(&self, path: &[u8]) -> (usize, Vec<(&str, Range<usize>)>) {
        let Some(template) = &self.template else { return (self.text.len(), Vec::new()) };
        let mut groups = template.matcher.create_captures();
        template.search(path, |matcher, cache| matcher.try_search(cache, &Input::new(path), &mut groups).ok());
        let values =
            template.variables.iter().filter_map(|(name, at)| Some((name.as_str(), groups.get_group(*at)?.range())));
        (groups.get_group(1).map_or(0, |taken| taken.end), values.collect())
    }

    /// Whether some path matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        if !self.start().starts_with(other.start()) && !other.start().starts_with(self.start()) {
            false
        } else if self.is_template() || other.is_template() {
            self.automaton().zip(other.automaton()).is_some_and(|(one, other)| intersect(&one, &other))
        } else {
            self.matches(other.text.as_bytes()) || other.matches(self.text.as_bytes())
        }
    }

    fn automaton(&self) -> Option<NFA> {
        match &self.template {
            Some(template) => Some(template.matcher.get_nfa().clone()),
            None => Some(Template::new(&self.text, self.covers_subpaths).ok()?.matcher.get_nfa().clone()),
        }
    }
}

impl Template {
    fn new(text: &str, covers_subpaths: bool) -> Result<Self, PatternError> {
        let mut regex = String::new();
        let mut variables = Vec::new();
        let mut group = 2;
        let mut rest = text;
        while let Some((literal, opened)) = rest.split_once('{') {
            let (variable, after) = close_brace(opened)?;
            let (name, expression) = variable.split_once(':').unwrap_or((variable, "(?-u:[^/])+"));
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
                return Err(PatternError::Name);
            }
            let groups = groups_in(expression).filter(|_| !expression.is_empty());
            let groups = groups.ok_or_else(|| PatternError::Regex(name.into()))?;
            regex += &format!("{}({})", escape(literal)?, as_in_go(expression));
            variables.push((name.to_ascii_lowercase(), group));
            group += 1 + groups;
            rest = after;
        }
        if variables.len() > MAX_VARIABLES {
            return Err(PatternError::Variables);
        }
        let below = match (covers_subpaths, text.ends_with('/')) {
            (false, _) => "",
            (true, true) => "(?s-u:.*)",
            (true, false) => "(?s-u:/.*)?",
        };
        let matcher = BoundedBacktracker::builder()
            .configure(backtrack::Config::new().visited_capacity(MAX_STATES * (MAX_PATH_BYTES + 8) / 8))
            .syntax(grammar())
            .thompson(thompson::Config::new().utf8(false).nfa_size_limit(Some(MAX_COMPILER_BYTES)))
            .build(&format!("^({regex}{}){below}$", escape(rest)?));
        let matcher = matcher.ok().filter(|matcher| matcher.get_nfa().states().len() <= MAX_STATES);
        Ok(Self { matcher: matcher.ok_or(PatternError::Size)?, variables })
    }

    fn search<T>(&self, path: &[u8], run: impl FnOnce(&BoundedBacktracker, &mut Cache) -> Option<T>) -> Option<T> {
        thread_local! {
            /// One for all templates, so that a search allocates nothing and a template holds no scratch space.
            static CACHE: RefCell<Option<Cache>> = const { RefCell::new(None) };
        }
        if path.len() > MAX_PATH_BYTES {
            return None;
        }
        CACHE.with_borrow_mut(|cache| {
            let cache = cache.get_or_insert_with(|| self.matcher.create_cache());
            cache.reset(&self.matcher);
            run(&self.matcher, cache)
        })
    }
}

fn grammar() -> syntax::Config {
    syntax::Config::new().utf8(false).nest_limit(32)
}

/// How many capturing groups a regular expression has, if it is valid.
pub(crate) fn groups_in(regex: &str) -> Option<usize> {
    syntax::parse_with(&as_in_go(regex), &grammar()).ok().map(|parsed| parsed.properties().explicit_captures_len())
}

/// Splits at the brace that closes one that is open.
fn close_brace(text: &str) -> Result<(&str, &str), PatternError> {
    let mut depth = 1;
    let closes = |character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    };
    text.split_once(closes).ok_or(PatternError::Braces)
}

fn escape(literal: &str) -> Result<String, PatternError> {
    let escaped = literal.chars().map(|character| format!(r"\x{{{:x}}}", u32::from(character)));
    if literal.contains('}') { Err(PatternError::Braces) } else { Ok(escaped.collect()) }
}

/// In Go, `\d`, `\s` and `\w` are ASCII only.
fn as_in_go(regex: &str) -> String {
    let mut translated = String::new();
    let mut characters = regex.chars();
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match escaped {
            Some('d') => translated += "[0-9]",
            Some('D') => translated += "[^0-9]",
            Some('s') => translated += "[[:space:]]",
            Some('S') => translated += "[[:^space:]]",
            Some('w') => translated += "[[:word:]]",
            Some('W') => translated += "[[:^word:]]",
            _ => {
                translated.push(character);
                translated.extend(escaped);
            }
        }
    }
    translated
}

/// Walks both automata in step. Assertions such as `\b` are taken to hold.
fn intersect(one: &NFA, other: &NFA) -> bool {
    let mut seen = HashSet::new();
    let mut pending = vec![(one.start_anchored(), other.start_anchored())];
    for _ in 0..MAX_OVERLAP_STEPS {
        let Some((here, there)) = pending.pop() else { return false };
        if !seen.insert((here, there)) {
            continue;
        }
        match (Step::of(one.state(here)), Step::of(other.state(there))) {
            (Step::Free(next), _) => pending.extend(next.iter().map(|&next| (next, there))),
            (_, Step::Free(next)) => pending.extend(next.iter().map(|&next| (here, next))),
            (Step::Byte(ours), Step::Byte(theirs)) => {
                for our in ours {
                    let shared = theirs.iter().filter(|their| our.start <= their.end && their.start <= our.end);
                    pending.extend(shared.map(|their| (our.next, their.next)));
                }
            }
            (Step::Match, Step::Match) => return true,
            _ => {}
        }
    }
    true
}

enum Step<'a> {
    Free(Vec<StateID>),
    Byte(&'a [Transition]),
    Match,
}

impl<'a> Step<'a> {
    fn of(state: &'a State) -> Self {
        match state {
            State::Look { next, .. } | State::Capture { next, .. } => Self::Free(vec![*next]),
            State::Union { alternates } => Self::Free(alternates.to_vec()),
            State::BinaryUnion { alt1, alt2 } => Self::Free(vec![*alt1, *alt2]),
            State::ByteRange { trans } => Self::Byte(std::slice::from_ref(trans)),
            State::Sparse(sparse) => Self::Byte(&sparse.transitions),
            // The compiler makes no dense states.
            State::Dense(_) | State::Fail => Self::Byte(&[]),
            State::Match { .. } => Self::Match,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A `*` at the end makes it a prefix.
    fn pattern(text: &str) -> Pattern {
        Pattern::new(text.trim_end_matches('*'), text.ends_with('*')).unwrap()
    }

    #[test]
    fn a_pattern_takes_its_paths_and_gives_their_variables() {
        for (text, path, expected) in [
            ("/a", "/a", Some("")),
            ("/a", "/a/", None),
            ("/a*", "/a/b", Some("")),
            ("/a*", "/ab", None),
            ("/a/*", "/a", None),
            ("/u/{userId}", "/u/é", Some("userid=é")),
            ("/u/{id}", "/u/", None),
            ("/u/{id}", "/u/1/2", None),
            ("/u/{id}/x*", "/u/1/x/y", Some("id=1")),
            ("/u/{id}/x*", "/u/1/xy", None),
            ("/f/{name}.{ext}", "/f/a.b.c", Some("name=a.b ext=c")),
            ("/f/{name}.x", "/f/a-x", None),
            (r"/{year:\d{4}}/{rest:.*}", "/2026/a/b", Some("year=2026 rest=a/b")),
            (r"/{year:\d{4}}", "/٢٠٢٦", None),
            (r"/{a:[\w-.]+}/{b:\p{L}+}", "/a-b.c/é", Some("a=a-b.c b=é")),
            ("/{a:(x|y)(z)?}/{b:c|d}", "/x/d", Some("a=x b=d")),
        ] {
            let pattern = pattern(text);
            let found = pattern.matches(path.as_bytes()).then(|| {
                let values = pattern.capture(path.as_bytes()).1.into_iter();
                values.map(|(name, at)| format!("{name}={}", &path[at])).collect::<Vec<_>>().join(" ")
            });
            assert_eq!(found.as_deref(), expected, "{text} and {path}");
        }
    }

    #[test]
    fn a_bad_or_costly_template_is_refused() {
        for (text, error) in [
            ("a", PatternError::Shape),
            ("/{a", PatternError::Braces),
            ("/a}", PatternError::Braces),
            ("/{}", PatternError::Name),
            ("/{a\n}", PatternError::Name),
            ("/{a:x)(y}", PatternError::Regex("a".into())),
            ("/{a:(x{999}){999}}", PatternError::Size),
            (&"/{a}".repeat(17), PatternError::Variables),
        ] {
            assert_eq!(Pattern::new(text, false).unwrap_err(), error, "{text}");
        }
    }

    #[test]
    fn patterns_overlap_if_some_path_matches_both() {
        for (one, other, expected) in [
            ("/a*", "/a/b", true),
            ("/a*", "/ab", false),
            ("/a/{x}/c", "/a/b/{y}", true),
            ("/a/{x}", "/a/b/c", false),
            ("/a/{x}/c", "/a/b*", true),
            ("/{x:[0-9]+}", "/{x:[a-z]+}", false),
        ] {
            assert_eq!(pattern(one).overlaps(&pattern(other)), expected, "{one} and {other}");
            assert_eq!(pattern(other).overlaps(&pattern(one)), expected, "{other} and {one}");
        }
    }
}
