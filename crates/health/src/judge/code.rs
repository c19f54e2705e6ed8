//! Environments, Packages, versions and aliases.

use meitner_resources::{BuildStatus, Object, Pin};

use super::Judge;
use crate::entry::{Entry, PackageFacts};
use crate::verdict::{Finding, Verdict};

const EMPTY: &str = "it has neither a source nor a deployment archive";

impl Judge<'_> {
    pub(super) fn environment(&self, entry: &Entry) -> Option<Verdict> {
        let environment = self.cached(&self.shared.catalog.environments, entry)?;
        let image = &environment.spec.runtime.image;
        let ready = match (environment.language(), self.shared.router.table.capabilities().images) {
            (Some(language), _) => {
                Finding::holds("Available", format!("it stands for the built-in runtime for {language}"))
            }
            (None, Ok(())) => Finding::holds("Available", format!("it runs the image {image:.256?}")),
            (None, Err(reason)) => Finding::stalled("Unsupported", format!("the image {image:.256?} {reason}")),
        };
        Some(Verdict::new(self.trouble(environment.uid()).unwrap_or(ready)))
    }

    pub(super) fn package(&self, entry: &Entry, facts: &PackageFacts) -> Verdict {
        let build = build(facts);
        let lost = self.shared.lost_of(entry);
        let is_lost = |archive: &Option<_>| archive.as_ref().is_some_and(|archive| lost.contains(archive));
        let ready = match (is_lost(&facts.deployment), is_lost(&facts.source)) {
            _ if matches!(facts.status, BuildStatus::Pending | BuildStatus::Running) => build.clone(),
            (true, _) => archive_lost("deployment"),
            (_, true) => archive_lost("source"),
            _ => build.clone(),
        };
        let verdict = Verdict::new(ready).with("BuildSucceeded", Some(build));
        verdict.with_field("buildstatus", facts.status.as_str()).with_field("contentHash", &facts.content_hash)
    }

    /// As the functions that run it see it.
    pub(super) fn package_named(&self, name: &str) -> Finding {
        let Some(entry) = self.packages.get(name) else {
            return Finding::missing("PackageNotFound", format!("its Package {name:?} does not exist"));
        };
        let facts = match (&entry.check, entry.package()) {
            (Ok(_), Some(facts)) => facts,
            _ => return Finding::stalled("PackageInvalid", format!("its Package {name:?} breaks a rule")),
        };
        let is_lost = facts.deployment.as_ref().is_some_and(|it| self.shared.lost_of(entry).contains(it));
        let build = build(facts);
        let earlier = if facts.has_deployment { "; the code from before still answers" } else { "" };
        match facts.status {
            BuildStatus::Pending | BuildStatus::Running => {
                Finding::under_way("PackageBuilding", format!("its Package {name:?} is being built{earlier}"))
            }
            BuildStatus::Failed => {
                let message = format!("its Package {name:?} did not build{earlier}: {}", build.message);
                Finding::stalled("PackageBuildFailed", message)
            }
            _ if is_lost => Finding::stalled("ArchiveLost", format!("the archive of its Package {name:?} is lost")),
            _ => Finding::holds("PackageReady", format!("its Package {name:?} has code to run")),
        }
    }

    pub(super) fn version(&self, entry: &Entry) -> Option<Verdict> {
        let version = self.cached(&self.shared.catalog.versions, entry)?;
        Some(Verdict::new(match version.check_whole() {
            Err(cause) => Finding::stalled("NoCode", cause).reported(),
            Ok(()) if !self.shared.lost_of(entry).is_empty() => Finding::stalled("ArchiveLost", "its archive is lost"),
            Ok(()) => Finding::holds("Available", "it can be called, and rolled back to"),
        }))
    }

    pub(super) fn alias(&self, entry: &Entry) -> Option<Verdict> {
        let spec = &self.cached(&self.shared.catalog.aliases, entry)?.spec.clone();
        let resolved = self.find_function(&spec.function_name).and_then(|function| {
            spec.versions().try_for_each(|name| self.resolve(&function, &Pin::Version(name.into())))
        });
        let version = resolved.is_ok().then_some(&spec.version);
        let ready = resolved.err().unwrap_or_else(|| Finding::holds("Resolved", format!("it names {}", spec.version)));
        Some(Verdict::also_as("Resolved", ready).with_field("resolvedVersion", version))
    }

    pub(super) fn resolve(&self, function: &meitner_resources::Function, pin: &Pin) -> Result<(), Finding> {
        let version = self.shared.catalog.pinned(function, pin, 0);
        let version = version.map_err(|error| Finding::missing("VersionNotFound", error))?;
        version.check_whole().map_err(|cause| Finding::stalled("NoCode", format!("{}: {cause}", version.name())))
    }
}

fn build(facts: &PackageFacts) -> Finding {
    match facts.status {
        BuildStatus::Failed if facts.is_empty => Finding::stalled("BuildFailed", EMPTY),
        BuildStatus::Failed => Finding::stalled("BuildFailed", &facts.cause_of_failure),
        BuildStatus::Pending => Finding::under_way("BuildPending", "it waits to be built"),
        BuildStatus::Running => Finding::under_way("BuildRunning", "it is being built"),
        BuildStatus::Succeeded => Finding::holds("BuildSucceeded", "it has code to run"),
        BuildStatus::None => Finding::holds("NoBuildRequired", "its code runs as it is"),
    }
}

fn archive_lost(part: &str) -> Finding {
    let message = format!("its {part} archive is lost, or belongs to another namespace; deploy the code again");
    Finding::stalled("ArchiveLost", message)
}
