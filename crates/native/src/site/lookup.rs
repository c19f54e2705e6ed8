//! Which file of a site a path means.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

const INDEX: &str = "index.html";
const ERROR_PAGE: &str = "404.html";
/// The one folder with a dot that is meant to be read.
const WELL_KNOWN: &str = ".well-known";

#[derive(Debug, thiserror::Error)]
#[error("a static site needs an {INDEX}, and {0} has none; name the folder that has it as the entrypoint")]
pub struct NoSite(String);

pub enum Site {
    /// By its real path.
    Folder(PathBuf),
    /// Code that is a single file is the site's only page.
    Page(PathBuf),
}

pub enum Found {
    File(PathBuf),
    /// A folder with an index, asked for without its slash.
    Folder,
    ErrorPage(PathBuf),
    Nothing,
}

impl Site {
    pub fn open(code: &Path, entrypoint: &str) -> Result<Self, NoSite> {
        if code.is_file() {
            return Ok(Self::Page(code.into()));
        }
        let named = code.join(entrypoint.trim_matches('/'));
        // A build leaves only the folder that was named, and a zip loses a folder that wraps all its files.
        let is_at_root = !named.exists() && !code.join("package.json").exists() && code.join(INDEX).is_file();
        let folder = if is_at_root { code } else { &named };
        let real = folder.canonicalize().ok().zip(code.canonicalize().ok());
        match real {
            Some((folder, code)) if folder.starts_with(&code) && folder.join(INDEX).is_file() => {
                Ok(Self::Folder(folder))
            }
            _ if entrypoint.is_empty() => Err(NoSite("its root".into())),
            _ => Err(NoSite(format!("{entrypoint:?}"))),
        }
    }

    /// `path` is as it was sent. `wants_a_page` says that a browser is opening it.
    pub fn find(&self, path: &str, wants_a_page: bool) -> Found {
        let root = match self {
            Self::Folder(root) => root,
            Self::Page(page) if path == "/" || path.strip_prefix('/') == Some(INDEX) => {
                return Found::File(page.clone());
            }
            Self::Page(_) => return Found::Nothing,
        };
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        let name = decoded.trim_start_matches('/');
        let is_folder = name.is_empty() || name.ends_with('/');
        let own = if is_folder { format!("{name}{INDEX}") } else { name.into() };
        if let Some(file) = public_file(root, &own).or_else(|| public_file(root, &format!("{name}.html"))) {
            return Found::File(file);
        }
        if !is_folder && public_file(root, &format!("{name}/{INDEX}")).is_some() {
            return Found::Folder;
        }
        if let Some(page) = public_file(root, ERROR_PAGE) {
            return Found::ErrorPage(page);
        }
        // A site with no error page may be a single-page app, whose script reads the path.
        let is_a_route = wants_a_page && Path::new(name).extension().is_none();
        public_file(root, INDEX).filter(|_| is_a_route).map_or(Found::Nothing, Found::File)
    }

    pub fn media_type(&self, file: &Path) -> String {
        let name = if let Self::Page(_) = self { INDEX.as_ref() } else { file };
        let kind = mime_guess::from_path(name).first_or_octet_stream();
        if kind.type_() == mime_guess::mime::TEXT { format!("{kind}; charset=utf-8") } else { kind.to_string() }
    }
}

/// The file of this name, unless it is hidden or a link leads out of the site.
fn public_file(root: &Path, name: &str) -> Option<PathBuf> {
    if name.split('/').any(|part| part.starts_with('.') && part != WELL_KNOWN) {
        return None;
    }
    let file = root.join(name);
    (file.canonicalize().ok()?.starts_with(root) && file.is_file()).then_some(file)
}
