//! Makes the platform's objects what the files say, and writes none that is so already.

use std::collections::BTreeMap;

use meitner_resources::{Archive, ArchiveUrl, BuildStatus, Content, Object, Package, annotations};
use serde::Deserialize;
use serde_json::{Value, json};

use super::directory::{Declared, Specs};
use super::kinds::{Id, KINDS, Managed, text};
use super::stored::{DEPLOYMENT_NAME, DEPLOYMENT_UID, Stored, Tally};
use crate::connection::Connection;
use crate::spec::upload::ArchiveUploadSpec;
use crate::{Result, fail, output, pack};

/// Others write these, and they are no difference.
const NOT_COMPARED: [&str; 5] = [
    annotations::AUTHORSHIP,
    annotations::RELEASED,
    annotations::UPDATED_AT,
    annotations::NEXT,
    "kubectl.kubernetes.io/last-applied-configuration",
];
/// Of one write, while a build changes the same Package.
const ATTEMPTS: usize = 5;

pub struct Applier<'a> {
    pub connection: &'a Connection,
    pub specs: &'a Specs,
    pub stored: &'a Stored,
    pub commit: Option<String>,
    pub deletes: bool,
    pub takes_over: bool,
    /// The version of each Package that was given new code, by namespace and name.
    pub renewed: BTreeMap<(String, String), String>,
}

impl Applier<'_> {
    pub async fn run(mut self) -> Result<()> {
        let mut changes = 0;
        for kind in KINDS {
            // First, since a trigger that was renamed holds its route.
            if kind.is_trigger() {
                changes += self.prune(kind).await?;
            }
            changes += self.apply_kind(kind).await?;
        }
        for kind in KINDS.into_iter().rev().filter(|kind| !kind.is_trigger()) {
            changes += self.prune(kind).await?;
        }
        if changes == 0 {
            output::done("Everything up to date.");
        }
        Ok(())
    }

    /// Gives how many objects it wrote.
    async fn apply_kind(&mut self, kind: &dyn Managed) -> Result<usize> {
        // Each prints when it is dropped, and the last to be made goes first.
        let mut updated = Tally::new(kind, "updated");
        let mut created = Tally::new(kind, "created");
        for declared in self.specs.of(kind.name()) {
            let id = Id::of(&declared.object);
            let failed = |error| declared.origin.at_field("", format_args!("cannot apply {id}: {error}"));
            if self.apply(declared).await.map_err(failed)? {
                let tally = if self.stored.get(id).is_some() { &mut updated } else { &mut created };
                tally.names.push(id.name.into());
            }
        }
        Ok(created.names.len() + updated.names.len())
    }

    async fn prune(&self, kind: &dyn Managed) -> Result<usize> {
        self.stored.delete(self.connection, kind, |id| self.deletes && !self.specs.has(id)).await
    }

    /// Says whether it wrote.
    async fn apply(&mut self, declared: &Declared) -> Result<bool> {
        let id = Id::of(&declared.object);
        let connection = self.connection.in_namespace(id.namespace)?;
        let mut stored = self.stored.get(id).cloned();
        for _ in 0..ATTEMPTS {
            match self.write(&connection, declared, stored.as_ref()).await {
                Err(error) if error.is_conflict() => {
                    let listed = declared.kind.list(&connection, false).await?;
                    let now = listed.into_iter().find(|object| Id::of(object) == id);
                    if now == stored {
                        return Err(error);
                    }
                    // A build may change a Package. Any other change is someone's, who has not seen these files.
                    if let Some(before) = &stored
                        && let Some(now) = &now
                        && id.kind != "Package"
                        && comparable(declared.kind, before) != comparable(declared.kind, now)
                    {
                        fail!("it was changed by someone else meanwhile; apply again to replace their change");
                    }
                    stored = now;
                }
                outcome => return outcome,
            }
        }
        fail!("it keeps being changed by someone else; try again")
    }

    async fn write(&mut self, connection: &Connection, declared: &Declared, stored: Option<&Value>) -> Result<bool> {
        let Declared { kind, object, .. } = declared;
        let id = Id::of(object);
        if stored.is_some_and(|stored| !self.stored.owns(stored)) && !self.takes_over {
            fail!("it exists, and is not from these specs; rename it, or take it over with --allowconflicts");
        }
        let mut wanted = object.clone();
        let mut is_renewed = false;
        if id.kind == "Package" {
            let stored = stored.map(Package::deserialize).transpose()?;
            let mut package = Package::deserialize(object)?;
            is_renewed = self.prepare_package(connection, &mut package, stored).await?;
            wanted = json!(package);
        }
        if let Some(reference) = wanted.pointer_mut("/spec/package/packageref") {
            let package = (id.namespace.into(), text(&reference["name"]).into());
            let kept = stored.and_then(|stored| stored.pointer("/spec/package/packageref/resourceversion")).cloned();
            reference["resourceversion"] = match self.renewed.get(&package) {
                Some(version) => json!(version),
                None => kept.unwrap_or_default(),
            };
        }
        let metadata = &mut wanted["metadata"];
        metadata["annotations"][DEPLOYMENT_NAME] = json!(self.specs.config.name);
        metadata["annotations"][DEPLOYMENT_UID] = json!(self.specs.config.uid);
        if let Some(commit) = &self.commit {
            metadata["labels"]["commit"] = json!(commit);
        }
        if let Some(stored) = stored {
            // The controller puts this there, and would have to replace the Environment's cells to learn it again.
            if let Some(split) = stored["metadata"]["annotations"].get(annotations::SPLIT_BY_SECRETS)
                && wanted["metadata"]["annotations"].get(annotations::SPLIT_BY_SECRETS).is_none()
            {
                wanted["metadata"]["annotations"][annotations::SPLIT_BY_SECRETS] = split.clone();
            }
            if !is_renewed && comparable(*kind, stored) == comparable(*kind, &wanted) {
                return Ok(false);
            }
            for field in ["resourceVersion", "finalizers", "ownerReferences"] {
                wanted["metadata"][field] = stored["metadata"][field].clone();
            }
        }
        let written = kind.write(connection, wanted).await?;
        if is_renewed {
            let version = text(&written["metadata"]["resourceVersion"]);
            self.renewed.insert((id.namespace.into(), id.name.into()), version.into());
        }
        Ok(true)
    }

    /// Gives a Package its archives and its status. Says whether its code is new, or is to be built again.
    async fn prepare_package(
        &self,
        connection: &Connection,
        package: &mut Package,
        stored: Option<Package>,
    ) -> Result<bool> {
        let mut stored = stored.unwrap_or_default();
        // What is lost counts as never sent, and never built.
        let lost = connection.lost(stored.archives()).await?;
        for archive in [&mut stored.spec.source, &mut stored.spec.deployment] {
            archive.take_if(|archive| lost.contains(archive));
        }
        let mut uploads = Vec::new();
        for archive in package.spec.source.iter_mut().chain(&mut package.spec.deployment) {
            let Some(name) = ArchiveUploadSpec::named_by(archive) else { continue };
            let Some((upload, _)) = self.specs.uploads.iter().find(|(upload, _)| upload.name == name) else {
                fail!("the archive '{name}' has no ArchiveUploadSpec");
            };
            let content = upload.pack(&self.specs.path)?;
            let same = stored.archives().find(|archive| holds(archive, &content)).cloned();
            *archive = same.clone().unwrap_or_else(|| pack::archive_of(&content));
            match same {
                None => uploads.push(content),
                Some(same) => back_up(connection, &same, content).await,
            }
        }
        for content in uploads {
            connection.store(content).await?;
        }

        let is_built = package.source().is_some() && (package.deployment().is_none() || package.is_building());
        if let Some(deployment) =
            package.spec.deployment.as_mut().filter(|it| it.oci.is_some() && stored.oci().is_some())
        {
            // The last copy runs until another pull succeeds.
            deployment.url = stored.spec.deployment.as_ref().and_then(|copy| copy.url.clone());
        }
        let is_result_good = if package.oci().is_some() {
            package.oci() == stored.oci() && stored.build_status() != BuildStatus::Failed
        } else if is_built {
            stored.is_building() || has_built(&stored)
        } else {
            package.deployment() == stored.deployment()
        };
        let is_same = !stored.name().is_empty() && has_same_inputs(package, &stored) && is_result_good;
        if is_built {
            // The last good result runs until another build succeeds.
            package.spec.deployment = stored.spec.deployment.or(package.spec.deployment.take());
        }
        if is_same {
            package.status = stored.status;
        } else {
            let status = if is_built || package.oci().is_some() { BuildStatus::Pending } else { BuildStatus::None };
            package.set_status(status, None, jiff::Timestamp::now());
        }
        Ok(!is_same)
    }
}

/// A Package that names its code by URL and checksum also finds it among the tenant's archives, should the URL fail.
async fn back_up(connection: &Connection, archive: &Archive, content: Vec<u8>) {
    if let Some(Content::Remote(ArchiveUrl { sha256: Some(sum), .. })) = archive.content()
        && connection.lost([&Archive::stored(sum)]).await.is_ok_and(|lost| !lost.is_empty())
        && let Err(error) = connection.upload(content).await
    {
        output::warn(format_args!("cannot store a copy of the archive {sum}: {error}"));
    }
}

/// Whether both would be built from the same source in the same way.
fn has_same_inputs(a: &Package, b: &Package) -> bool {
    a.source() == b.source()
        && a.spec.environment.name == b.spec.environment.name
        && a.spec.buildcmd.as_deref().unwrap_or_default() == b.spec.buildcmd.as_deref().unwrap_or_default()
}

fn has_built(package: &Package) -> bool {
    package.build_status() == BuildStatus::Succeeded && package.deployment().is_some()
}

fn holds(archive: &Archive, content: &[u8]) -> bool {
    match archive.content() {
        Some(Content::Literal(bytes)) => bytes == content,
        Some(Content::Stored(sum)) => sum == pack::sha256(content),
        Some(Content::Remote(link)) => link.sha256 == Some(&pack::sha256(content)),
        Some(Content::Layered(_)) | None => false,
    }
}

/// What counts when two objects are compared.
fn comparable(kind: &dyn Managed, object: &Value) -> Option<[Value; 2]> {
    let mut object = kind.normalize(object.clone(), &mut Vec::new()).ok()?;
    if let Some(annotations) = object["metadata"]["annotations"].as_object_mut() {
        annotations.retain(|key, _| !NOT_COMPARED.contains(&key.as_str()));
    }
    if kind.name() == "TimeTrigger"
        && let Some(spec) = object["spec"].as_object_mut()
    {
        // A cluster fills these in.
        spec.entry("method").or_insert("POST".into());
        spec.entry("subpath").or_insert("/".into());
    }
    Some([object["metadata"].take(), object["spec"].take()])
}
