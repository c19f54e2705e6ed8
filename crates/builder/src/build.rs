//! One package's way from `pending` to `succeeded` or `failed`.

use std::io::{
    self,
    ErrorKind::{NotFound, QuotaExceeded},
};
use std::time::{Duration, Instant};

use bytes::Bytes;
use jiff::Timestamp;
use meitner_archives::Digest;
use meitner_cells::NEEDS_A_CLUSTER;
use meitner_records::Owner;
use meitner_resources::admission::Admissible;
use meitner_resources::{Archive, BuildStatus, Content, Language, Object, Package, annotations, labels};
use meitner_router::{Job, Log};
use meitner_store::{StoreError, Write};
use meitner_telemetry::{Held, METRICS};
use meitner_tenancy::Tenant;
use meitner_wire::FailureKind;
use meitner_wire::job::{JobRequest, Task};
use meitner_wire::logs::{Line, Stream};

use crate::{RETRY, Shared};

const DEFAULT_COMMAND: &str = "build";
/// How long the archives may be away, as when the console restarts.
const PATIENCE: Duration = Duration::from_secs(120);
/// How long a package waits for an Environment or a Function that is applied together with it.
const COMPANION_WAIT: Duration = Duration::from_secs(5);

impl Shared {
    /// After an error the package still waits to be built.
    pub(crate) async fn build(&self, tenant: &Tenant, name: &str) -> Result<(), StoreError> {
        let package = self.catalog.store.get::<Package>(&tenant.name, name).await?;
        let Some(mut package) = package.filter(Package::is_building) else {
            // The catalog is behind.
            tokio::time::sleep(RETRY / 10).await;
            return Ok(());
        };
        package.set_status(BuildStatus::Running, None, Timestamp::now());
        let written = self.catalog.commit(vec![Write::replace(&package)?]).await?.pop().and_then(|it| it.object);
        let running = written.map_or(Ok(package), |json| json.parse())?;

        // Anything else means that its owner has deleted it, changed it or asked anew.
        let is_this_build = |package: &Package| {
            (package.uid(), package.metadata.generation, package.build_status())
                == (running.uid(), running.metadata.generation, BuildStatus::Running)
        };
        let (began, _running) = (Instant::now(), Held::new(&METRICS.builds_running));
        if let Some(function) = running.label(labels::FUNCTION) {
            // Until the Function is there, its log cannot take a line.
            let function = self.catalog.functions.wait_for(&tenant.name, function, |found| found.is_some());
            let _ = tokio::time::timeout(COMPANION_WAIT, function).await;
        }
        let say = self.reporter(tenant, &running);
        say(&format!("building package {name}"));
        let mut log = Log::read_by(say.clone());
        let outcome = tokio::select! {
            outcome = self.make(tenant, &running, &mut log) => outcome,
            _ = self.catalog.packages.wait_for(&tenant.name, name, |it| !it.is_some_and(is_this_build)) => return Ok(()),
        };
        METRICS.builds.of(if outcome.is_ok() { "succeeded" } else { "failed" }).inc();
        METRICS.build_seconds.observe(began.elapsed().as_secs_f64());
        log.finish();
        say(&outcome
            .as_ref()
            .map_or_else(|cause| format!("the build failed: {cause}"), |_| "the build succeeded".into()));

        while let Some(mut package) = self.catalog.store.get(&tenant.name, name).await?.filter(is_this_build) {
            let (status, log) = match &outcome {
                Ok(deployment) => {
                    package.spec.deployment = Some(deployment.clone());
                    (BuildStatus::Succeeded, log.to_string())
                }
                Err(cause) => (BuildStatus::Failed, format!("{log}\nThe build failed: {cause}\n").trim_start().into()),
            };
            package.set_status(status, Some(log), Timestamp::now());
            match self.catalog.commit(vec![Write::replace(&package)?]).await {
                Err(StoreError::Conflict(_)) => {}
                written => return written.map(drop),
            }
        }
        Ok(())
    }

    /// Files a line in the log of each function that the package is for.
    fn reporter(&self, tenant: &Tenant, package: &Package) -> impl Fn(&str) + Clone + Send + Sync + use<> {
        let (functions, records) = (self.catalog.functions.clone(), self.router.records.clone());
        let (owner, name) = (Owner::new(&tenant.name, &tenant.uid), package.name().to_owned());
        let made_for = package.label(labels::FUNCTION).map(String::from);
        move |text| {
            let mut users = functions.list(&owner.namespace);
            users.retain(|it| it.spec.package_name() == name || made_for.as_deref() == Some(it.name()));
            records.journal.write(owner.clone(), users.iter().map(|it| Line::now(it.uid(), Stream::Build, None, text)));
        }
    }

    /// Gives the deployment archive, or the cause of failure.
    async fn make(&self, tenant: &Tenant, package: &Package, log: &mut Log) -> Result<Archive, String> {
        package.check().map_err(|invalid| invalid.to_string())?;
        let name = &package.spec.environment.name;
        let environment = self.catalog.environments.wait_for(&tenant.name, name, |found| found.is_some());
        let _ = tokio::time::timeout(COMPANION_WAIT, environment).await;
        let environment = self.catalog.environment(&tenant.name, name).map_err(|error| error.to_string())?;
        let commands =
            [package.spec.buildcmd.clone(), environment.spec.builder.as_ref().and_then(|it| it.command.clone())];
        let command = commands.into_iter().flatten().find(|it| !it.trim().is_empty());

        let code = self.source(tenant, package).await?;
        // A standalone server has only its own builders.
        let has_image = environment.builder_image().is_some() && self.router.table.is_cluster();
        let (language, task) = match environment.language() {
            _ if has_image => {
                let keeps_archive = environment.spec.keeparchive == Some(true);
                (None, Task::Delegate { command: command.unwrap_or_default(), keeps_archive })
            }
            Some(language) => {
                let (command, mut tools) = (command.unwrap_or(DEFAULT_COMMAND.into()), self.settings.tools.clone());
                if !meitner_bundle::is_zip(&code) && !language.is_compiled() && command == DEFAULT_COMMAND {
                    // One file declares no dependencies.
                    return Ok(package.spec.source.clone().unwrap_or_default());
                }
                tools.env.extend(environment.overrides(true).variables());
                (Some(language), Task::Build { command, tools })
            }
            None if self.router.table.is_cluster() => return Err(format!("Environment {name:?} has no builder image")),
            None => return Err(format!("the image of Environment {name:?} {NEEDS_A_CLUSTER}")),
        };
        let order = JobRequest {
            task,
            root: package.annotation(annotations::SOURCE_ROOT).unwrap_or_default().into(),
            file_name: language.map_or("source-file".into(), Language::file_name),
            max_bytes: self.settings.max_unpacked_bytes,
        };
        let timeout = self.settings.timeout;
        let built = self.router.run_job(Job { tenant, environment: name, language, order, code, timeout }, log).await;
        let built = built.map_err(|failure| match failure.kind {
            FailureKind::Timeout => format!("it was stopped at its time limit of {} s", timeout.as_secs()),
            _ => failure.message.replacen("the function", "the build", 1),
        })?;
        Ok(Archive::stored(patiently(|| self.archives.put(&tenant.uid, built.clone())).await?.as_str()))
    }

    async fn source(&self, tenant: &Tenant, package: &Package) -> Result<Bytes, String> {
        match package.source() {
            Some(Content::Literal(code)) => Ok(Bytes::copy_from_slice(code)),
            Some(Content::Stored(digest)) => {
                let digest = Digest::parse(digest).ok_or("its source has a malformed archive URL")?;
                let stored = patiently(|| self.archives.get(&tenant.uid, &digest)).await?;
                Ok(stored.ok_or("its source is an archive that the tenant does not have")?)
            }
            Some(Content::Remote(link)) => patiently(|| self.archives.fetch(&tenant.uid, link)).await,
            None => Err("it has no source".into()),
        }
    }
}

async fn patiently<T, A: Future<Output = io::Result<T>>>(attempt: impl Fn() -> A) -> Result<T, String> {
    let started = Instant::now();
    loop {
        match attempt().await {
            Err(error) if !matches!(error.kind(), QuotaExceeded | NotFound) && started.elapsed() < PATIENCE => {
                tokio::time::sleep(RETRY).await;
            }
            outcome => return outcome.map_err(|error| error.to_string()),
        }
    }
}
