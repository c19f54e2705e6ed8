//! Works out a function's name, language and entrypoint from its files, without running any of them.

use std::path::Path;

use meitner_resources::Language;
use meitner_resources::rules::MAX_FUNCTION_NAME;

use super::Source;

/// What people call a function's first file, and its handler. The earlier wins.
const USUAL_FILES: [&str; 5] = ["main", "index", "handler", "function", "app"];
const USUAL_HANDLERS: [&str; 4] = ["", "main", "handler", "Handler"];

/// The name of the folder or the file, or of the folder around a file such as `main.py`.
pub fn name(path: &Path, is_folder: bool) -> String {
    let own = if is_folder { path.file_name() } else { path.file_stem() };
    let is_usual = !is_folder && own.is_some_and(|stem| USUAL_FILES.iter().any(|usual| stem == *usual));
    let name = if is_usual { path.parent().and_then(Path::file_name).or(own) } else { own };
    let name = name.unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words: Vec<_> =
        name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!("{:.MAX_FUNCTION_NAME$}", words.join("-")).trim_end_matches('-').into()
}

/// The likeliest languages. One is an answer.
pub fn languages(source: &Source) -> Vec<Language> {
    let evidence = |language: Language| {
        let own = || source.paths().filter(|path| !path.contains('/') && language.has_file(path));
        let has_main = own().any(|path| USUAL_FILES.contains(&stem(path)));
        // Projects in every language have shell scripts, and PHP's have a `package.json`.
        let is_distinctive = language != Language::Binary;
        let has_manifest = is_distinctive && source.has(language.manifest());
        [has_main, has_manifest, is_distinctive && own().next().is_some(), own().next().is_some()]
    };
    let best = Language::ALL.map(evidence).into_iter().max().filter(|best| best.contains(&true));
    let found: Vec<_> = Language::ALL.into_iter().filter(|&language| Some(evidence(language)) == best).collect();
    let is_program = |content: &[u8]| content.starts_with(b"#!") || content.starts_with(b"\x7fELF");
    if found.is_empty() && source.lone_file().is_some_and(is_program) { vec![Language::Binary] } else { found }
}

/// The likeliest entrypoints that the files seem to offer, in alphabetical order. One is an answer.
pub fn entrypoints(source: &Source, language: Language) -> Vec<String> {
    let mut ranked = ranked_entrypoints(source, language);
    ranked.sort();
    ranked.dedup();
    let Some(&(best, _)) = ranked.first() else { return Vec::new() };
    ranked.into_iter().filter(|(rank, _)| *rank == best).map(|(_, entrypoint)| entrypoint).collect()
}

/// The lower, the likelier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    file: usize,
    handler: usize,
}

fn ranked_entrypoints(source: &Source, language: Language) -> Vec<(Rank, String)> {
    let declared = if language == Language::Nodejs { npm_main(source) } else { None };
    let is_lone = source.lone_file().is_some();
    let rank = |usual: &[&str], name: &str| usual.iter().position(|known| *known == name).unwrap_or(usual.len());
    let is_candidate = |path: &&str| {
        let is_foreign = |part: &str| matches!(part, "node_modules" | "vendor" | "test" | "tests" | "spec");
        let is_code = is_lone || language.has_file(path) && *path != language.manifest();
        is_code && !path.split('/').any(is_foreign) && !stem(path).ends_with("_test")
    };
    let mut found = Vec::new();
    for path in source.paths().filter(is_candidate) {
        let module = if is_lone { "main" } else { stem(path) };
        let text = source.text(path);
        let file_rank = match language {
            Language::Go if path.contains('/') => continue,
            Language::Python | Language::Nodejs if module.contains('.') => continue,
            Language::Go | Language::Ruby => 0,
            _ if declared.as_deref().is_some_and(|main| main == path || main == module) => 0,
            _ => 1 + rank(&USUAL_FILES, module) + path.matches('/').count(),
        };
        for handler in handlers(language, &text) {
            let entrypoint = match language {
                Language::Python => format!("{}.{handler}", module.replace('/', ".")),
                Language::Nodejs if handler.is_empty() => module.into(),
                Language::Nodejs => format!("{module}.{handler}"),
                Language::Binary if !is_lone => path.into(),
                _ => handler.into(),
            };
            found.push((Rank { file: file_rank, handler: rank(&USUAL_HANDLERS, handler) }, entrypoint));
        }
    }
    found
}

/// Whether each word of an entrypoint is in the path or the text of one file.
pub fn seems_to_have(source: &Source, entrypoint: &str) -> bool {
    source.paths().any(|path| {
        let lone = if source.lone_file().is_some() { "main" } else { "" };
        let names = format!("{lone} {path}");
        let text = source.text(path);
        let mut words = words(entrypoint).filter(|word| !word.is_empty());
        // Of several words, the first is a file's or a folder's.
        let is_this_file = words.clone().count() < 2 || words.next().is_some_and(|first| has_word(&names, first));
        is_this_file && words.all(|word| has_word(&names, word) || has_word(&text, word))
    })
}

/// The file that `package.json` names as the first.
pub fn npm_main(source: &Source) -> Option<String> {
    Some(source.npm_manifest()["main"].as_str()?.trim_start_matches("./").into())
}

fn stem(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem)
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The names that a file defines at its top level. An empty one is the default export, or the file itself.
fn handlers(language: Language, text: &str) -> Vec<&str> {
    match language {
        Language::Python => python_handlers(text),
        Language::Nodejs => nodejs_handlers(text),
        Language::Go => go_handlers(text),
        Language::Ruby => defined_names(text, &["def "]),
        // Its runtime finds the handler or the script by itself.
        Language::Php => Vec::new(),
        Language::Binary => vec![""],
    }
}

fn python_handlers(text: &str) -> Vec<&str> {
    let mut handlers = defined_names(text, &["def ", "async def "]);
    for line in text.lines() {
        if let Some(import) = line.strip_prefix("from ")
            && let Some((_, imported)) = import.split_once(" import ")
        {
            handlers.extend(usual_handlers_in(imported));
        }
        if let Some((assigned, _)) = line.split_once('=')
            && assigned.trim_end().chars().all(is_word)
        {
            handlers.extend(usual_handlers_in(assigned));
        }
    }
    handlers
}

fn nodejs_handlers(text: &str) -> Vec<&str> {
    let after = |start: &str| text.split_once(start).map(|(_, rest)| rest.trim_start());
    let starts = ["exports.", "module.exports.", "export function ", "export async function ", "export const "];
    let mut handlers = defined_names(text, &starts);

    let default_export = ["module.exports =", "module.exports=", "export default "].into_iter().find_map(after);
    let export_list = match default_export {
        Some(object) if object.starts_with('{') => Some(object),
        Some(_) => {
            handlers.push("");
            after("export {")
        }
        None => after("export {"),
    };
    if let Some(list) = export_list {
        handlers.extend(usual_handlers_in(list));
    }
    handlers
}

fn go_handlers(text: &str) -> Vec<&str> {
    let serving = text.lines().filter(|line| line.contains("ResponseWriter") || has_word(line, "Handler"));
    let names = serving.filter_map(|line| defined_name(line, &["func ", "var "]));
    names.filter(|name| name.starts_with(char::is_uppercase)).collect()
}

fn defined_names<'a>(text: &'a str, starts: &[&str]) -> Vec<&'a str> {
    text.lines().filter_map(|line| defined_name(line, starts)).collect()
}

/// The public name that follows one of these starts of a line.
fn defined_name<'a>(line: &'a str, starts: &[&str]) -> Option<&'a str> {
    let rest = starts.iter().find_map(|start| line.strip_prefix(start))?;
    words(rest).next().filter(|name| !name.is_empty() && !name.starts_with('_'))
}

fn usual_handlers_in(text: &str) -> impl Iterator<Item = &str> {
    ["main", "handler"].into_iter().filter(move |name| has_word(text, name))
}

/// Some may be empty.
fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|character| !is_word(character))
}

fn has_word(text: &str, wanted: &str) -> bool {
    words(text).any(|word| word == wanted)
}
