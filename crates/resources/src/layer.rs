//! A *layer* is the dependencies that a build has installed, as an archive of their own that many deployments name.

use std::fmt;

use sha2::{Digest, Sha256};

use crate::Language;

/// A deployment in two of the tenant's archives. It is written as the query of its URL, so that versions and backups
/// keep it as they keep any other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layered<'a> {
    /// The digests of the two zips. Paths in both start at the package's root.
    pub code: &'a str,
    pub layer: &'a str,
    /// A digest of all that decided the layer.
    pub key: &'a str,
    /// The digest of the source.
    pub source: &'a str,
    /// Any source with this key runs as it is, once it has the layer.
    pub is_complete: bool,
}

impl<'a> Layered<'a> {
    /// `id` is what follows `id=` in the URL.
    pub(crate) fn parse(id: &'a str) -> Option<Self> {
        let (code, rest) = id.split_once('&')?;
        let field = |name: &str| rest.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        Some(Self {
            code,
            layer: field("layer")?,
            key: field("key")?,
            source: field("source")?,
            is_complete: field("complete")? == "true",
        })
    }

    /// Stands for both archives.
    pub(crate) fn digest(&self) -> String {
        hex::encode(Sha256::digest(format!("{}+{}", self.code, self.layer)))
    }
}

impl fmt::Display for Layered<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, layer, key, source, is_complete } = self;
        write!(formatter, "{code}&layer={layer}&key={key}&source={source}&complete={is_complete}")
    }
}

impl Language {
    /// Whether the file at this path is one that the runtime's `install-layer` gets. They alone decide a layer.
    pub fn decides_layer(self, path: &str) -> bool {
        match self {
            Self::Python => {
                let is_list = (path.starts_with("requirements") || path.starts_with("constraints"))
                    && (path.ends_with(".txt") || path.ends_with(".in"));
                let others =
                    ["pyproject.toml", "uv.lock", "poetry.lock", "Pipfile", "Pipfile.lock", "setup.py", "setup.cfg"];
                is_list || others.contains(&path)
            }
            Self::Nodejs => {
                let locks = [
                    "package-lock.json",
                    "npm-shrinkwrap.json",
                    "pnpm-lock.yaml",
                    "yarn.lock",
                    "bun.lock",
                    "bun.lockb",
                ];
                let others = [
                    "package.json",
                    ".npmrc",
                    ".yarnrc",
                    ".yarnrc.yml",
                    "pnpm-workspace.yaml",
                    ".pnpmfile.cjs",
                    "binding.gyp",
                    "Procfile",
                ];
                locks.contains(&path) || others.contains(&path)
            }
            Self::Ruby => ["Gemfile", "Gemfile.lock", ".bundle/config", ".ruby-version"].contains(&path),
            Self::Go | Self::Php | Self::Binary => false,
        }
    }

    /// Whether the file at this path is a dependency that the source brings itself. Such a source gets no layer.
    pub fn is_vendored(self, path: &str) -> bool {
        let folders: &[&str] = match self {
            Self::Python => &[".packages/"],
            Self::Nodejs => &["node_modules/"],
            Self::Ruby => &["vendor/bundle/", "vendor/cache/", ".gems/"],
            Self::Go | Self::Php | Self::Binary => &[],
        };
        folders.iter().any(|folder| path.starts_with(folder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Archive, Content, Package, PackageSpec};

    const LAYERED: Layered<'_> = Layered { code: "c0", layer: "1a", key: "e1", source: "50", is_complete: true };

    fn package(layered: Layered<'_>) -> Package {
        Package::new(
            "shop",
            "code",
            PackageSpec { deployment: Some(Archive::layered(layered)), ..PackageSpec::default() },
        )
    }

    #[test]
    fn a_layered_deployment_reads_back_and_keeps_both_of_its_archives() {
        let package = package(LAYERED);
        assert_eq!(package.deployment(), Some(Content::Layered(LAYERED)));
        assert_eq!(package.spec.stored_archives().collect::<Vec<_>>(), ["c0", "1a"]);
    }

    #[test]
    fn the_same_code_on_another_layer_is_other_code() {
        assert_ne!(package(LAYERED).code_version(), package(Layered { layer: "1b", ..LAYERED }).code_version());
        assert_eq!(package(LAYERED).code_version(), package(Layered { key: "e2", ..LAYERED }).code_version());
    }
}
