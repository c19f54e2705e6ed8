//! Turns a user's files into an archive.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use meitner_resources::quantity::Size;
use meitner_resources::{Archive, MAX_LITERAL_BYTES};
use sha2::{Digest, Sha256};

use crate::{Error, Result, fail};

/// Of one archive, packed or not, since it is held in memory. A platform's own limits are usually lower.
pub const MAX_BYTES: u64 = 1 << 30;

pub fn sha256(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

/// How a Package holds this content, once it has been uploaded if it is large.
pub fn archive_of(content: &[u8]) -> Archive {
    if content.len() < MAX_LITERAL_BYTES { Archive::literal(content.into()) } else { Archive::stored(&sha256(content)) }
}

/// One file, as it is.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(Error::file("read", path))?;
    let mut content = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut content).map_err(Error::file("read", path))?;
    if content.len() as u64 > MAX_BYTES {
        fail!("{} is over the limit of {}", path.display(), Size(MAX_BYTES));
    }
    Ok(content)
}

/// The files and folders that some globs match.
pub struct Matches {
    paths: Vec<PathBuf>,
    excluded: Gitignore,
}

impl Matches {
    /// Each of `include` is a path or a glob from `root`, and must match something. `exclude` is as in `.gitignore`.
    pub fn find(root: &Path, include: &[String], exclude: &[String]) -> Result<Self> {
        let root = std::path::absolute(root.join(".")).map_err(Error::file("find", root))?;
        let mut excluded = GitignoreBuilder::new(&root);
        for pattern in exclude {
            excluded.add_line(None, pattern.strip_prefix("./").unwrap_or(pattern)).map_err(Error::failed)?;
        }
        let mut matches = Self { paths: Vec::new(), excluded: excluded.build().map_err(Error::failed)? };
        for pattern in include {
            matches.paths.extend(expand(&root, pattern)?);
        }
        matches.paths.sort();
        matches.paths.dedup();
        matches.paths.retain(|path| {
            let is_below_root = |folder: &Path| folder.starts_with(&root) && folder != root;
            let mut ancestors = path.ancestors().take_while(|ancestor| ancestor == path || is_below_root(ancestor));
            !ancestors.any(|ancestor| matches.excluded.matched(ancestor, ancestor.is_dir()).is_ignore())
        });
        Ok(matches)
    }

    /// The match, if there is only one and it is a file.
    pub fn lone_file(&self) -> Option<&Path> {
        match self.paths.as_slice() {
            [only] if only.is_file() => Some(only),
            _ => None,
        }
    }

    /// A zip with each match under its own name, and folders with what is in them. A lone zip is left as it is.
    pub fn zip(&self) -> Result<Vec<u8>> {
        if let Some(file) = self.lone_file() {
            let content = read(file)?;
            if meitner_bundle::is_zip(&content) {
                return Ok(content);
            }
        }
        Ok(meitner_bundle::pack_paths(self.entries()?, MAX_BYTES)?)
    }

    /// By their names in the zip.
    pub fn entries(&self) -> Result<BTreeMap<String, PathBuf>> {
        let mut entries = BTreeMap::new();
        for top in &self.paths {
            for (name, path) in self.walk(top)? {
                if let Some(other) = entries.insert(name.clone(), path.clone())
                    && other != path
                    && !(other.is_dir() && path.is_dir())
                {
                    fail!(
                        "{} and {} would both be {name} in the archive; name their folders instead",
                        other.display(),
                        path.display()
                    );
                }
            }
        }
        Ok(entries)
    }

    fn walk(&self, top: &Path) -> Result<Vec<(String, PathBuf)>> {
        let real = |path: &Path| fs::canonicalize(path).map_err(Error::file("read", path));
        // `.` and `..` have no name of their own, and stand for what is in them.
        let is_named = !top.as_os_str().as_encoded_bytes().ends_with(b"/.");
        let top_name = match top.file_name() {
            Some(name) if is_named => Path::new(name),
            _ => Path::new(""),
        };
        let real_top = real(top)?;
        let excluded = self.excluded.clone();
        let mut walk = WalkBuilder::new(top.components().collect::<PathBuf>());
        walk.standard_filters(false)
            .filter_entry(move |entry| !excluded.matched(entry.path(), entry.path().is_dir()).is_ignore());
        let mut found = Vec::new();
        for entry in walk.build() {
            let entry = entry.map_err(Error::failed)?;
            let name: PathBuf = top_name.iter().chain(entry.path().strip_prefix(top).unwrap_or(entry.path())).collect();
            if name.as_os_str().is_empty() {
                continue;
            }
            let path = if entry.depth() == 0 {
                real_top.clone()
            } else if entry.path_is_symlink()
                && let Ok(target) = real(entry.path())
                && target.is_file()
                && !target.starts_with(&real_top)
            {
                // The link would lead nowhere once unpacked.
                target
            } else {
                entry.into_path()
            };
            found.push((name.to_string_lossy().into(), path));
        }
        Ok(found)
    }
}

fn expand(root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    // A shell has often expanded it already, and a file may have brackets in its name.
    let literal = root.join(if pattern == "./" { "." } else { pattern });
    if !pattern.is_empty() && literal.exists() {
        return Ok(vec![literal]);
    }
    let whole = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(pattern);
    let found = glob::glob(&whole.to_string_lossy())
        .map_err(|error| Error::failed(format!("{pattern:?} is not a glob: {}", error.msg)))?;
    let found = found.collect::<Result<Vec<_>, _>>().map_err(Error::failed)?;
    if found.is_empty() || pattern.is_empty() {
        fail!("no file matches {pattern:?} in {}", root.display());
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use meitner_bundle::{Bundle, Root};

    use super::*;

    fn zipped(root: &Path, include: &[&str], exclude: &[&str]) -> Result<String> {
        let texts = |list: &[&str]| list.iter().map(|&text| text.to_owned()).collect::<Vec<_>>();
        let zip = Matches::find(root, &texts(include), &texts(exclude))?.zip()?;
        Ok(Bundle::open(&zip, Root::At(""), MAX_BYTES)?.files().collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn each_match_goes_under_its_own_name_unless_it_is_excluded() {
        let folder = tempfile::Builder::new().prefix("a[b]").tempdir().unwrap();
        let root = folder.path();
        fs::create_dir_all(root.join("app/lib")).unwrap();
        for file in ["main.py", "app/main.py", "app/.env", "app/lib/a.py"] {
            fs::write(root.join(file), file).unwrap();
        }
        std::os::unix::fs::symlink("../main.py", root.join("app/up.py")).unwrap();
        assert_eq!(zipped(root, &["app/*"], &[]).unwrap(), ".env lib/a.py main.py up.py");
        assert_eq!(zipped(root, &["app/"], &[".env", "app/lib/*.py"]).unwrap(), "app/main.py app/up.py");
        assert_eq!(zipped(root, &["app/*", "app/lib/a.py"], &["lib", "./app/.env"]).unwrap(), "main.py up.py");
        assert_eq!(zipped(root, &["."], &["app"]).unwrap(), "main.py");
        assert!(zipped(root, &["main.py", "app/m*"], &[]).unwrap_err().to_string().contains("would both be main.py"));
        assert!(zipped(root, &["*.js"], &[]).unwrap_err().to_string().contains("no file matches"));
    }
}
