//! Makes the platform's objects what the files say, and writes none that is so already.

use std::collections::BTreeMap;

use http::StatusCode;
use meitner_resources::{Archive, ArchiveUrl, BuildStatus, Content, Object, Package, annotations};
use serde::Deserialize;
use serde_json::{Value, json};

use super::directory::{Declared, Specs};
use super::kinds::{Id, KINDS, Managed, text};
use super::stored::{DEPLOYMENT_NAME, DEPLOYMENT_UID, Stored, Tally};
use crate::connection::Connection;
use crate::spec::upload::ArchiveUploadSpec;
use crate::{Error, Result, fail, output, pack};

/// Others write these, and they are no difference.
const NOT_COMPARED: [&str; 3] =
    [annotations::UPDATED_AT, annotations::NEXT, "kubectl.kubernetes.io/last-applied-configuration"];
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
            changes += if kind.is_trigger() { self.prune(kind).await? } else { 0 };
            let (mut created, mut updated) = (Tally::new(kind, "created"), Tally::new(kind, "updated"));
            for declared in self.specs.of(kind.name()) {
                let id = Id::of(&declared.object);
                let failed = |error| Error::failed(declared.origin.say("", format_args!("cannot apply {id}: {error}")));
                if self.apply(declared).await.map_err(failed)? {
                    if self.stored.get(id).is_some() { &mut updated } else { &mut created }.names.push(id.name.into());
                    changes += 1;
                }
            }
            drop(created);
        }
        for kind in KINDS.into_iter().rev().filter(|kind| !kind.is_trigger()) {
            changes += self.prune(kind).await?;
        }
        if changes == 0 {
            output::done("Everything up to date.");
        }
        Ok(())
    }

    async fn prune(&self, kind: &dyn Managed) -> Result<usize> {
        self.stored.delete(self.connection, kind, |id| self.deletes && !self.specs.has(id)).await
    }

    /// Says whether it wrote.
    async fn apply(&mut self, declared: &Declared) -> Result<bool> {
        let id = Id::of(&declared.object);
        let (here, mut stored) = (self.connection.in_namespace(id.namespace)?, self.stored.get(id).cloned());
        for _ in 0..ATTEMPTS {
            match self.write(&here, declared, stored.as_ref()).await {
                Err(error) if error.has_status(StatusCode::CONFLICT) => {
                    let now = declared.kind.list(&here, false).await?.into_iter().find(|it| Id::of(it) == id);
                    if now == stored {
                        return Err(error);
                    }
                    // A build may change a Package. Any other change is someone's, who has not seen these files.
                    if let Some((before, now)) = stored.as_ref().zip(now.as_ref())
                        && id.kind != "Package"
                        && essence(declared.kind, before) != essence(declared.kind, now)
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

    async fn write(&mut self, here: &Connection, declared: &Declared, stored: Option<&Value>) -> Result<bool> {
        let (Declared { kind, object, .. }, id) = (declared, Id::of(&declared.object));
        if stored.is_some_and(|stored| !self.stored.owns(stored)) && !self.takes_over {
            fail!("it exists, and is not from these specs; rename it, or take it over with --allowconflicts");
        }
        let (mut wanted, mut is_renewed) = (object.clone(), false);
        if id.kind == "Package" {
            let stored = stored.map(Package::deserialize).transpose()?;
            let mut package = Package::deserialize(object)?;
            is_renewed = self.fill(here, &mut package, stored).await?;
            wanted = json!(package);
        }
        if let Some(reference) = wanted.pointer_mut("/spec/package/packageref") {
            let package = (id.namespace.into(), text(&reference["name"]).into());
            let kept = stored.and_then(|stored| stored.pointer("/spec/package/packageref/resourceversion")).cloned();
            reference["resourceversion"] = self.renewed.get(&package).map_or(kept.into(), |version| json!(version));
        }
        let metadata = &mut wanted["metadata"];
        metadata["annotations"][DEPLOYMENT_NAME] = json!(self.specs.config.name);
        metadata["annotations"][DEPLOYMENT_UID] = json!(self.specs.config.uid);
        if let Some(commit) = &self.commit {
            metadata["labels"]["commit"] = json!(commit);
        }
        if let Some(stored) = stored {
            // The controller puts this there, and would have to replace the Environment's cells to learn it again.
            if let Some(mark) = stored["metadata"]["annotations"].get(annotations::SPLIT_BY_SECRETS)
                && wanted["metadata"]["annotations"].get(annotations::SPLIT_BY_SECRETS).is_none()
            {
                wanted["metadata"]["annotations"][annotations::SPLIT_BY_SECRETS] = mark.clone();
            }
            if !is_renewed && essence(*kind, stored) == essence(*kind, &wanted) {
                return Ok(false);
            }
            for field in ["resourceVersion", "finalizers", "ownerReferences"] {
                wanted["metadata"][field] = stored["metadata"][field].clone();
            }
        }
        let written = kind.write(here, wanted).await?;
        if is_renewed {
            self.renewed
                .insert((id.namespace.into(), id.name.into()), text(&written["metadata"]["resourceVersion"]).into());
        }
        Ok(true)
    }

    /// Gives a Package its archives and its status. Says whether its code is new, or is to be built again.
    async fn fill(&self, here: &Connection, package: &mut Package, stored: Option<Package>) -> Result<bool> {
        let mut stored = stored.unwrap_or_default();
        // What is lost counts as never sent, and never built.
        let lost = here.lost(stored.archives()).await?;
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
            let same = stored.archives().find(|it| holds(it, &content)).cloned();
            *archive = same.clone().unwrap_or_else(|| pack::archive_of(&content));
            match same {
                None => uploads.push(content),
                Some(same) => back_up(here, &same, content).await,
            }
        }
        for content in uploads {
            here.store(content).await?;
        }

        let is_built = package.source().is_some() && (package.deployment().is_none() || package.is_building());
        let recipe = |it: &Package| (it.spec.environment.name.clone(), it.spec.buildcmd.clone().unwrap_or_default());
        let is_same = !stored.name().is_empty()
            && (recipe(package), package.source()) == (recipe(&stored), stored.source())
            && if is_built {
                stored.is_building() || is_sound(&stored)
            } else {
                package.deployment() == stored.deployment()
            };
        if is_built {
            // The last good result runs until another build succeeds.
            package.spec.deployment = stored.spec.deployment.or(package.spec.deployment.take());
        }
        if is_same {
            package.status = stored.status;
        } else {
            let status = if is_built { BuildStatus::Pending } else { BuildStatus::None };
            package.set_status(status, None, jiff::Timestamp::now());
        }
        Ok(!is_same)
    }
}

/// A Package that names its code by URL and checksum also finds it among the tenant's archives, should the URL fail.
async fn back_up(here: &Connection, archive: &Archive, content: Vec<u8>) {
    if let Some(Content::Remote(ArchiveUrl { sha256: Some(sum), .. })) = archive.content()
        && here.lost([&Archive::stored(sum)]).await.is_ok_and(|lost| !lost.is_empty())
        && let Err(error) = here.upload(content).await
    {
        output::warn(format_args!("cannot store a copy of the archive {sum}: {error}"));
    }
}

fn is_sound(package: &Package) -> bool {
    package.build_status() == BuildStatus::Succeeded && package.deployment().is_some()
}

fn holds(archive: &Archive, content: &[u8]) -> bool {
    match archive.content() {
        Some(Content::Literal(bytes)) => bytes == content,
        Some(Content::Stored(sum)) => sum == pack::sha256(content),
        Some(Content::Remote(link)) => link.sha256 == Some(&pack::sha256(content)),
        None => false,
    }
}

/// What counts when two objects are compared.
fn essence(kind: &dyn Managed, object: &Value) -> Option<[Value; 2]> {
    let mut object = kind.conform(object.clone(), &mut Vec::new()).ok()?;
    if let Some(annotations) = object["metadata"]["annotations"].as_object_mut() {
        annotations.retain(|key, _| !NOT_COMPARED.contains(&key.as_str()));
    }
    if let Some(spec) = object["spec"].as_object_mut().filter(|_| kind.name() == "TimeTrigger") {
        // A cluster fills these in.
        spec.entry("method").or_insert("POST".into());
        spec.entry("subpath").or_insert("/".into());
    }
    Some([object["metadata"].take(), object["spec"].take()])
}
