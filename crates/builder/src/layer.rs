//! Builds on a layer: the dependencies, installed once for all of a tenant's sources that ask for the same.
//!
//! The job that installs them gets only the manifests. So they alone decide the layer, and no function's own code can
//! change what another function runs.

use std::cmp::Reverse;

use bytes::Bytes;
use meitner_archives::Digest;
use meitner_bundle::{Bundle, BundleError, Root};
use meitner_cells::JobKind;
use meitner_resources::{Archive, Environment, Language, Layered, Object, Package};
use meitner_router::Log;
use meitner_wire::job::{Installed, Task, Tools};
use tokio::task::spawn_blocking;

use crate::error::BuildError;
use crate::jobs::Jobs;
use crate::method::DEFAULT_COMMAND;
use crate::outage::retry_during_outage;

/// The runtimes refuse a manifest that is larger.
const MAX_MANIFEST_BYTES: u64 = 32 << 20;

/// What a source asks to have installed.
struct Manifests {
    zip: Bytes,
    /// A digest of them, and of all else that decides the layer.
    key: Digest,
    /// Of the whole source.
    source: Digest,
}

struct Layer {
    content: Bytes,
    /// `None` unless an earlier build has stored it.
    digest: Option<Digest>,
    is_complete: bool,
}

impl Manifests {
    /// `None` if the source gets no layer. If it cannot be read, its build says why.
    fn of(source: &[u8], root: &str, language: Language, settings: String, max_bytes: u64) -> Option<Self> {
        let mut bundle = Bundle::open(source, Root::At(root), max_bytes).ok()?;
        if bundle.files().any(|path| language.is_vendored(path)) {
            return None;
        }
        let paths: Vec<_> = bundle.files().filter(|path| language.decides_layer(path)).map(String::from).collect();
        if paths.is_empty() {
            return None;
        }
        let mut inputs = settings;
        for path in paths {
            let content = bundle.read_start(&path, MAX_MANIFEST_BYTES + 1)?;
            inputs += &format!("\n{path:?} {}", Digest::of(&content));
        }
        let zip = bundle.repack(|path| language.decides_layer(path)).ok()?.into();
        Some(Self { zip, key: Digest::of(inputs.as_bytes()), source: Digest::of(source) })
    }
}

impl Jobs<'_> {
    /// `None` if the package must be built in one piece.
    pub async fn build_on_layer(
        &self,
        package: &Package,
        environment: &Environment,
        task: &Task,
        source: &Bytes,
        log: &mut Log,
    ) -> Result<Option<Archive>, BuildError> {
        let (&JobKind::Build { language, .. }, Task::Build { command, tools }) = (&self.kind, task) else {
            return Ok(None);
        };
        if command != DEFAULT_COMMAND {
            return Ok(None);
        }
        let Some(manifests) = self.read_manifests(source, language, environment, tools).await else { return Ok(None) };

        // Building the same source again is the way to ask for newer versions of what it has not pinned.
        let is_rebuild = package.spec.layered().is_some_and(|built| built.source == manifests.source.as_str());
        let earlier = if is_rebuild { None } else { self.read_earlier(&manifests.key).await? };
        let layer = match earlier {
            Some(layer) => {
                log.add_line("The dependencies have not changed, so those of an earlier build are used.");
                layer
            }
            None => match self.install(&manifests, tools, log).await? {
                Some(layer) => layer,
                None => return Ok(None),
            },
        };

        let code = if layer.is_complete {
            self.take_as_it_is(source, &layer, log).await?
        } else {
            let task = Task::Build { command: command.clone(), tools: tools.clone() };
            self.run(task, source.clone(), layer.content.clone(), log).await?
        };
        let layer_digest = match layer.digest {
            // Once nothing names it, it may be pruned at any time.
            Some(digest) if self.find(&manifests.key).is_some_and(|(found, _)| found == digest) => digest,
            _ => self.store(layer.content).await?,
        };
        let code = self.store(code).await?;
        Ok(Some(Archive::layered(Layered {
            code: code.as_str(),
            layer: layer_digest.as_str(),
            key: manifests.key.as_str(),
            source: manifests.source.as_str(),
            is_complete: layer.is_complete,
        })))
    }

    async fn read_manifests(
        &self,
        source: &Bytes,
        language: Language,
        environment: &Environment,
        tools: &Tools,
    ) -> Option<Manifests> {
        let toolchain = self.shared.cells.toolchain(language, environment.language_version());
        let release = env!("CARGO_PKG_VERSION");
        let settings = format!("{release} {language} {toolchain:?} {:?}", tools.env);
        let source = source.clone();
        let root = self.root.to_owned();
        let max_bytes = self.shared.settings.max_unpacked_bytes;
        spawn_blocking(move || Manifests::of(&source, &root, language, settings, max_bytes)).await.ok()?
    }

    /// The newest layer with this key that the tenant's packages or versions name, and whether it is complete.
    fn find(&self, key: &Digest) -> Option<(Digest, bool)> {
        let catalog = &self.shared.catalog;
        let mut packages = catalog.packages.list(&self.tenant.name);
        packages.sort_by_key(|package| Reverse(package.version().parse::<u64>().ok()));
        let mut versions = catalog.versions.list(&self.tenant.name);
        versions.sort_by_key(|version| Reverse(version.version().parse::<u64>().ok()));
        let of_versions = versions.iter().filter_map(|version| version.spec.package.as_ref());
        let mut layered =
            packages.iter().map(|package| &package.spec).chain(of_versions).filter_map(|code| code.layered());
        let found = layered.find(|layered| layered.key == key.as_str())?;
        Some((Digest::parse(found.layer)?, found.is_complete))
    }

    /// `None` also if the storage has lost it.
    async fn read_earlier(&self, key: &Digest) -> Result<Option<Layer>, BuildError> {
        let Some((digest, is_complete)) = self.find(key) else { return Ok(None) };
        let content = retry_during_outage(|| self.shared.archives.get(&self.tenant.uid, &digest)).await;
        Ok(content.map_err(BuildError::ReadSource)?.map(|content| Layer { content, digest: Some(digest), is_complete }))
    }

    /// `None` if the runtime declines.
    async fn install(&self, manifests: &Manifests, tools: &Tools, log: &mut Log) -> Result<Option<Layer>, BuildError> {
        let result = self.run(Task::Install { tools: tools.clone() }, manifests.zip.clone(), Bytes::new(), log).await?;
        let is_complete = match result.first().and_then(|&status| Installed::of_status(status.into())) {
            Some(Installed::Complete) => true,
            Some(Installed::NeedsBuild) => false,
            Some(Installed::Declined) | None => return Ok(None),
        };
        Ok(Some(Layer { content: result.slice(1..), digest: None, is_complete }))
    }

    /// The source as a deployment's code. It takes no job, and so no cell.
    async fn take_as_it_is(&self, source: &Bytes, layer: &Layer, log: &mut Log) -> Result<Bytes, BuildError> {
        let source = source.clone();
        let layer = layer.content.clone();
        let root = self.root.to_owned();
        let max_bytes = self.shared.settings.max_unpacked_bytes;
        let repack = move || {
            let mut code = Bundle::open(&source, Root::At(&root), max_bytes)?;
            let layer = Bundle::open(&layer, Root::At(""), max_bytes)?;
            let hidden: Vec<_> =
                code.top_level().intersection(&layer.top_level()).map(|&name| name.to_owned()).collect();
            Ok::<_, BundleError>((code.repack(|_| true)?, hidden))
        };
        let (code, hidden) = spawn_blocking(repack).await.map_err(|error| BundleError::Io(error.into()))??;
        // Scripts and bytecode are found in both places.
        for name in hidden.iter().filter(|name| !matches!(name.as_str(), "bin" | "__pycache__")) {
            log.add_line(&format!("The archive's own {name} is used instead of the installed one."));
        }
        Ok(code.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(files: &[(&str, &str)], root: &str, settings: &str) -> Option<Digest> {
        let folder = tempfile::tempdir().unwrap();
        for (path, content) in files {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        let zip = meitner_bundle::pack(folder.path(), 1 << 20).unwrap();
        Some(Manifests::of(&zip, root, Language::Python, settings.into(), 1 << 20)?.key)
    }

    #[test]
    fn only_the_manifests_and_the_settings_decide_a_layer() {
        let first = key(&[("requirements.txt", "six"), ("main.py", "1")], "", "3.11").unwrap();
        let is_same = |files: &[(&str, &str)], root, settings| key(files, root, settings).unwrap() == first;
        assert!(is_same(&[("requirements.txt", "six"), ("main.py", "2"), ("docs/requirements.txt", "")], "", "3.11"));
        assert!(is_same(&[("shop/requirements.txt", "six")], "shop/", "3.11"));
        assert!(!is_same(&[("requirements.txt", "six==1.0")], "", "3.11"));
        assert!(!is_same(&[("requirements.txt", "six"), ("requirements/base.txt", "")], "", "3.11"));
        assert!(!is_same(&[("requirements.txt", "six")], "", "3.12"));
    }

    #[test]
    fn a_source_that_names_no_dependencies_or_brings_its_own_gets_no_layer() {
        assert_eq!(key(&[("main.py", "")], "", ""), None);
        assert_eq!(key(&[("requirements.txt", "six"), (".packages/site-packages/six.py", "")], "", ""), None);
    }
}
