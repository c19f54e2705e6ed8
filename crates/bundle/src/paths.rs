//! The names in an archive: which count, what they mean, and where links lead.

use crate::BundleError;

const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;
const MAX_LINKS_FOLLOWED: usize = 16;

/// The path with single forward slashes between its parts. `None` for the root, and for the files that file managers add.
pub fn clean(name: &str) -> Result<Option<String>, BundleError> {
    // Windows PowerShell writes backslashes.
    let parts: Vec<_> = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    let has_drive = parts.first().is_some_and(|first| matches!(first.as_bytes(), [_, b':']));
    let is_system_file =
        |part: &&str| matches!(*part, "__MACOSX" | ".DS_Store" | "Thumbs.db" | "desktop.ini") || part.starts_with("._");
    if parts.is_empty() {
        return Ok(None);
    }
    if name.starts_with(['/', '\\']) || has_drive || parts.contains(&"..") {
        return Err(BundleError::Outside(name.into()));
    }
    let is_too_long = name.len() > MAX_PATH_BYTES || parts.iter().any(|part| part.len() > MAX_NAME_BYTES);
    if is_too_long || name.contains('\0') {
        return Err(BundleError::Name(name.into()));
    }
    Ok((!parts.iter().any(is_system_file)).then(|| parts.join("/")))
}

/// The folders that hold a path, outermost first.
pub fn parents(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// Follows a path as the kernel would, through the links that `target_of` knows.
pub fn stays_inside<'a>(path: &'a str, target_of: impl Fn(&str) -> Option<&'a str>) -> bool {
    let mut reached = String::new();
    let mut followed = 0;
    // The parts that are left, the next one last.
    let mut ahead: Vec<_> = path.rsplit('/').collect();
    while let Some(part) = ahead.pop() {
        let before = reached.len();
        match part {
            "" | "." => {}
            ".." if reached.is_empty() => return false,
            ".." => reached.truncate(reached.rfind('/').unwrap_or(0)),
            name => {
                if !reached.is_empty() {
                    reached.push('/');
                }
                reached.push_str(name);
                if let Some(target) = target_of(&reached) {
                    followed += 1;
                    if target.starts_with('/') || followed > MAX_LINKS_FOLLOWED {
                        return false;
                    }
                    reached.truncate(before);
                    ahead.extend(target.rsplit('/'));
                }
            }
        }
    }
    true
}

/// Whether an entrypoint finds its file through this folder: `lib/api.run`, `app.views.main`, or `app.main` where
/// `app` is a Python package.
pub fn is_named_by(entrypoint: &str, folder: &str, is_python_package: bool) -> bool {
    let entrypoint = entrypoint.strip_prefix("./").unwrap_or(entrypoint);
    match entrypoint.strip_prefix(folder).and_then(|rest| rest.split_at_checked(1)) {
        Some(("/", _)) => true,
        Some((".", rest)) => is_python_package || rest.contains('.'),
        _ => false,
    }
}

/// Whether this is an entrypoint's file: `app/views.py` for `app.views.main`, or `lib/index.js` for `lib.run`.
pub fn is_file_of(entrypoint: &str, path: &str) -> bool {
    let entrypoint = entrypoint.strip_prefix("./").unwrap_or(entrypoint);
    let stem = path.rsplit_once('.').filter(|(_, extension)| !extension.contains('/')).map_or(path, |(stem, _)| stem);
    let folder = stem.strip_suffix("/__init__").or(stem.strip_suffix("/index"));
    let module = entrypoint.split_once(':').or(entrypoint.rsplit_once('.')).map_or(entrypoint, |(module, _)| module);
    [Some(stem), folder].into_iter().flatten().any(|name| name.split(['/', '.']).eq(module.split(['/', '.'])))
}
