//! The name that a function gets from its file or folder.

use std::path::Path;

use meitner_resources::rules::MAX_FUNCTION_NAME;

/// What people call a function's first file.
const USUAL_FILES: [&str; 5] = ["main", "index", "handler", "function", "app"];

/// The name of the folder or the file, or of the folder around a file such as `main.py`.
pub fn of(path: &Path, is_folder: bool) -> String {
    let own = if is_folder { path.file_name() } else { path.file_stem() };
    let is_usual = !is_folder && own.is_some_and(|stem| USUAL_FILES.iter().any(|usual| stem == *usual));
    let name = if is_usual { path.parent().and_then(Path::file_name).or(own) } else { own };
    let name = name.unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words: Vec<_> =
        name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!("{:.MAX_FUNCTION_NAME$}", words.join("-")).trim_end_matches('-').into()
}
