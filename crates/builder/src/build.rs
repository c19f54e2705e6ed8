//! One package's way from `pending` to `succeeded` or `failed`.

use std::time::{Duration, Instant};

use bytes::Bytes;
use jiff::Timestamp;
use meitner_archives::Digest;
use meitner_records::Owner;
use meitner_resources::admission::Admissible;
use meitner_resources::{Archive, BuildStatus, Content, Object, Package, annotations, labels};
use meitner_router::Log;
use meitner_store::{StoreError, Write};
use meitner_telemetry::{Held, METRICS};
use meitner_tenancy::Tenant;
use meitner_wire::logs::{Line, Stream};
use tokio::time::timeout;

use crate::Shared;
use crate::error::BuildError;
use crate::jobs::Jobs;
use crate::method::{Method, Source};
use crate::outage::retry_during_outage;

/// How long a package waits for an Environment or a Function that is applied together with it.
const APPLY_WAIT: Duration = Duration::from_secs(5);
/// How long a turn is held for a catalog that is behind the store.
const CATCH_UP: Duration = Duration::from_millis(100);

impl Shared {
    /// `cached` is the package as the catalog has it. After an error it still waits to be built.
    pub(crate) async fn build(&self, tenant: &Tenant, cached: &Package) -> Result<(), StoreError> {
        let name = cached.name();
        let Some(running) = self.mark_running(cached).await? else { return Ok(()) };
        let began = Instant::now();
        let _running = Held::new(&METRICS.builds_running);
        if let Some(function) = running.label(labels::FUNCTION) {
            // Until the Function is there, its log cannot take a line.
            let exists = self.catalog.functions.wait_for(&tenant.name, function, |found| found.is_some());
            let _ = timeout(APPLY_WAIT, exists).await;
        }

        let write_line = self.log_writer(tenant, &running);
        write_line(&format!("building package {name}"));
        let mut log = Log::read_by(write_line.clone());
        let is_superseded = |now: Option<&Package>| !now.is_some_and(|now| is_same_build(&running, now));
        let outcome = tokio::select! {
            outcome = self.make_deployment(tenant, &running, &mut log) => outcome,
            _ = self.catalog.packages.wait_for(&tenant.name, name, is_superseded) => return Ok(()),
        };
        METRICS.builds.of(if outcome.is_ok() { "succeeded" } else { "failed" }).inc();
        METRICS.build_seconds.observe(began.elapsed().as_secs_f64());
        log.finish();
        match &outcome {
            Ok(_) => write_line("the build succeeded"),
            Err(cause) => write_line(&format!("the build failed: {cause}")),
        }
        self.save_outcome(&running, &outcome, &log.to_string()).await
    }

    /// Gives the package as it then is, with its source. `None` if it turns out to need no build.
    async fn mark_running(&self, cached: &Package) -> Result<Option<Package>, StoreError> {
        let stored = self.catalog.store.get::<Package>(cached.namespace(), cached.name()).await?;
        let Some(mut package) = stored.filter(Package::is_building) else {
            // The catalog is behind, and would offer the same package again at once.
            let has_changed = |now: Option<&Package>| now.is_none_or(|now| now.version() != cached.version());
            let _ =
                timeout(CATCH_UP, self.catalog.packages.wait_for(cached.namespace(), cached.name(), has_changed)).await;
            return Ok(None);
        };
        package.set_status(BuildStatus::Running, None, Timestamp::now());
        let mut written = self.catalog.commit(vec![Write::replace(&package)?]).await?;
        match written.pop().and_then(|written| written.object) {
            Some(json) => json.parse().map(Some),
            None => Ok(Some(package)),
        }
    }

    /// It writes nothing if the build has been superseded meanwhile.
    async fn save_outcome(
        &self,
        running: &Package,
        outcome: &Result<Archive, BuildError>,
        log: &str,
    ) -> Result<(), StoreError> {
        loop {
            let stored = self.catalog.store.get(running.namespace(), running.name()).await?;
            let Some(mut package) = stored.filter(|stored| is_same_build(running, stored)) else { return Ok(()) };
            apply_outcome(&mut package, outcome, log);
            match self.catalog.commit(vec![Write::replace(&package)?]).await {
                Ok(_) => return Ok(()),
                Err(StoreError::Conflict(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// What files a line in the log of each function that the package is for.
    fn log_writer(&self, tenant: &Tenant, package: &Package) -> impl Fn(&str) + Clone + Send + Sync + use<> {
        let functions = self.catalog.functions.clone();
        let records = self.router.records.clone();
        let owner = Owner::new(&tenant.name, &tenant.uid);
        let name = package.name().to_owned();
        let made_for = package.label(labels::FUNCTION).map(String::from);
        move |text| {
            let mut users = functions.list(&owner.namespace);
            users.retain(|function| {
                function.spec.package_name() == name || made_for.as_deref() == Some(function.name())
            });
            let lines = users.iter().map(|function| Line::now(function.uid(), Stream::Build, None, text));
            records.journal.write(owner.clone(), lines);
        }
    }

    async fn make_deployment(&self, tenant: &Tenant, package: &Package, log: &mut Log) -> Result<Archive, BuildError> {
        package.check()?;
        if let Some(image) = package.oci() {
            let pulled = retry_during_outage(|| self.archives.pull(&tenant.uid, &tenant.name, image)).await;
            return Ok(Archive::pulled(image.clone(), pulled.map_err(BuildError::ReadSource)?.as_str()));
        }
        let name = &package.spec.environment.name;
        let exists = self.catalog.environments.wait_for(&tenant.name, name, |found| found.is_some());
        let _ = timeout(APPLY_WAIT, exists).await;
        let environment = self.catalog.environment(&tenant.name, name)?;
        let code = self.read_source(tenant, package).await?;

        let source = Source { package, environment: &environment, is_zip: meitner_bundle::is_zip(&code) };
        let method = source.method(self.router.table.capabilities(), &self.settings.tools)?;
        let Method::Job { kind, task, file_name } = method else {
            return Ok(package.spec.source.clone().unwrap_or_default());
        };
        let root = package.annotation(annotations::SOURCE_ROOT).unwrap_or_default();
        let jobs = Jobs { shared: self, tenant, kind, root, file_name, began: Instant::now() };
        if let Some(layered) = jobs.build_on_layer(package, &environment, &task, &code, log).await? {
            return Ok(layered);
        }
        let built = jobs.run(task, code, Bytes::new(), log).await?;
        Ok(Archive::stored(jobs.store(built).await?.as_str()))
    }

    async fn read_source(&self, tenant: &Tenant, package: &Package) -> Result<Bytes, BuildError> {
        match package.source().ok_or(BuildError::NoSource)? {
            Content::Literal(code) => Ok(Bytes::copy_from_slice(code)),
            Content::Stored(digest) => {
                let digest = Digest::parse(digest).ok_or(BuildError::MalformedSourceUrl)?;
                let stored = retry_during_outage(|| self.archives.get(&tenant.uid, &digest)).await;
                stored.map_err(BuildError::ReadSource)?.ok_or(BuildError::UnknownSource)
            }
            Content::Layered(_) => Err(BuildError::MalformedSourceUrl),
            Content::Remote(url) => {
                retry_during_outage(|| self.archives.fetch(&tenant.uid, url)).await.map_err(BuildError::ReadSource)
            }
        }
    }
}

/// If not, the package's owner has made it anew, changed it or asked for another build.
fn is_same_build(running: &Package, now: &Package) -> bool {
    now.uid() == running.uid()
        && now.metadata.generation == running.metadata.generation
        && now.build_status() == BuildStatus::Running
}

/// After a failure the package keeps what an earlier build made.
fn apply_outcome(package: &mut Package, outcome: &Result<Archive, BuildError>, log: &str) {
    match outcome {
        Ok(deployment) => {
            package.spec.deployment = Some(deployment.clone());
            // As in Fission, where nothing is done to an image before it runs.
            let status = if package.oci().is_some() { BuildStatus::None } else { BuildStatus::Succeeded };
            package.set_status(status, Some(log.into()), Timestamp::now());
        }
        Err(cause) => {
            let log = format!("{log}\nThe build failed: {cause}\n");
            package.set_status(BuildStatus::Failed, Some(log.trim_start().into()), Timestamp::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use meitner_resources::PackageSpec;
    use meitner_wire::FailureKind;

    use super::*;

    fn running() -> Package {
        let spec = PackageSpec {
            source: Some(Archive::literal("source".into())),
            deployment: Some(Archive::stored("earlier")),
            ..PackageSpec::default()
        };
        let mut package = Package::new("shop", "code", spec);
        package.set_status(BuildStatus::Running, None, Timestamp::now());
        package
    }

    #[test]
    fn a_build_is_superseded_by_a_new_package_a_new_spec_or_a_new_request_and_not_by_a_label() {
        let survives = |change: fn(&mut Package)| {
            let mut now = running();
            change(&mut now);
            is_same_build(&running(), &now)
        };
        assert!(survives(|package| package.set_label("team", "a")));
        assert!(!survives(|package| package.metadata.uid = Some("other".into())));
        assert!(!survives(|package| package.metadata.generation = Some(2)));
        assert!(!survives(|package| package.set_status(BuildStatus::Pending, None, Timestamp::now())));
    }

    #[test]
    fn only_a_build_that_succeeds_replaces_the_deployment() {
        let mut package = running();
        let crash = FailureKind::Crash.because("the function ran out of memory");
        apply_outcome(&mut package, &Err(BuildError::Job(crash)), "");
        assert_eq!(package.build_status(), BuildStatus::Failed);
        assert_eq!(package.build_log(), "The build failed: the build ran out of memory\n");
        assert_eq!(package.deployment(), Some(Content::Stored("earlier")));

        apply_outcome(&mut package, &Ok(Archive::stored("new")), "done\n");
        assert_eq!(package.build_status(), BuildStatus::Succeeded);
        assert_eq!(package.build_log(), "done\n");
        assert_eq!(package.deployment(), Some(Content::Stored("new")));
    }
}
