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
    let words = Vec::from_iter(name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()));
    format!("{:.MAX_FUNCTION_NAME$}", words.join("-")).trim_end_matches('-').into()
}

/// The languages that fit best. One is an answer.
pub fn languages(source: &Source) -> Vec<Language> {
    let evidence = |language: Language| {
        let own = || source.paths().filter(|path| !path.contains('/') && language.has_file(path));
        let has_main = own().any(|path| USUAL_FILES.contains(&stem(path)));
        // Projects in every language have shell scripts, and PHP's have a `package.json`.
        let is_telling = language != Language::Binary;
        let has_manifest = is_telling && source.has(language.manifest());
        [has_main, has_manifest, is_telling && own().next().is_some(), own().next().is_some()]
    };
    let best = Language::ALL.map(evidence).into_iter().max().filter(|best| best.contains(&true));
    let found = Vec::from_iter(Language::ALL.into_iter().filter(|&language| Some(evidence(language)) == best));
    let is_program = |content: &[u8]| content.starts_with(b"#!") || content.starts_with(b"\x7fELF");
    if found.is_empty() && source.lone_file().is_some_and(is_program) { vec![Language::Binary] } else { found }
}

/// Every entrypoint that the files seem to offer, with its rank: the lower, the likelier.
pub fn entrypoints(source: &Source, language: Language) -> Vec<((usize, usize), String)> {
    let (declared, is_lone) = (npm_main(source).filter(|_| language == Language::Nodejs), source.lone_file().is_some());
    let rank = |usual: &[&str], name: &str| usual.iter().position(|it| *it == name).unwrap_or(usual.len());
    let is_candidate = |path: &&str| {
        let is_foreign = |part: &str| matches!(part, "node_modules" | "vendor" | "test" | "tests" | "spec");
        let is_code = is_lone || language.has_file(path) && *path != language.manifest();
        is_code && !path.split('/').any(is_foreign) && !stem(path).ends_with("_test")
    };
    let mut found = Vec::new();
    for path in source.paths().filter(is_candidate) {
        let (module, text) = (if is_lone { "main" } else { stem(path) }, source.text(path));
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
            found.push(((file_rank, rank(&USUAL_HANDLERS, handler)), entrypoint));
        }
    }
    found.sort();
    found.dedup();
    found
}

/// Whether each word of an entrypoint is in the path or the text of one file.
pub fn seems_to_have(source: &Source, entrypoint: &str) -> bool {
    source.paths().any(|path| {
        let lone = if source.lone_file().is_some() { "main" } else { "" };
        let (names, text) = (format!("{lone} {path}"), source.text(path));
        let mut words = entrypoint.split(|it| !is_word(it)).filter(|word| !word.is_empty());
        // Of several words, the first is a file's or a folder's.
        let is_placed = words.clone().count() < 2 || words.next().is_some_and(|first| has_word(&names, first));
        is_placed && words.all(|word| has_word(&names, word) || has_word(&text, word))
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
    let named_after = |starts: &[&str], line| {
        let rest = starts.iter().find_map(|start| str::strip_prefix(line, start))?;
        rest.split(|it| !is_word(it)).next().filter(|name| !name.is_empty() && !name.starts_with('_'))
    };
    let defined = |starts: &[&str]| Vec::from_iter(text.lines().filter_map(|line| named_after(starts, line)));
    let usual_in = |text: &str| Vec::from_iter(["main", "handler"].into_iter().filter(|name| has_word(text, name)));
    match language {
        Language::Python => {
            let imported = text.lines().filter_map(|line| Some(line.strip_prefix("from ")?.split_once(" import ")?.1));
            let assigned = text.lines().filter_map(|line| Some(line.split_once('=')?.0.trim_end()));
            let others = imported.chain(assigned.filter(|name| name.chars().all(is_word))).flat_map(usual_in);
            defined(&["def ", "async def "]).into_iter().chain(others).collect()
        }
        Language::Nodejs => {
            let whole = ["module.exports =", "module.exports=", "export default "].map(|it| text.split_once(it));
            let whole = whole.into_iter().flatten().next().map(|(_, rest)| rest.trim_start());
            let listed = whole.filter(|rest| rest.starts_with('{')).or(text.split_once("export {").map(|it| it.1));
            let starts = ["exports.", "module.exports.", "export function ", "export async function ", "export const "];
            let default = whole.filter(|rest| !rest.starts_with('{')).map(|_| "");
            defined(&starts).into_iter().chain(listed.into_iter().flat_map(usual_in)).chain(default).collect()
        }
        Language::Go => {
            let serving = text.lines().filter(|line| line.contains("ResponseWriter") || has_word(line, "Handler"));
            let names = serving.filter_map(|line| named_after(&["func ", "var "], line));
            names.filter(|name| name.starts_with(char::is_uppercase)).collect()
        }
        Language::Ruby => defined(&["def "]),
        // Its runtime finds the handler or the script by itself.
        Language::Php => Vec::new(),
        Language::Binary => vec![""],
    }
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|it| !is_word(it)).any(|it| it == word)
}
