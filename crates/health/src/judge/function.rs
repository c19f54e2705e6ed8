//! Functions.

use std::time::Duration;

use jiff::Timestamp;
use meitner_resources::{Executor, Function, MAX_PROVISIONED, Object, Truth};
use meitner_router::Target;
use meitner_store::EnvironmentError;
use meitner_wire::FailureKind;

use super::Judge;
use crate::entry::Entry;
use crate::loads::Progress;
use crate::round::NextRound;
use crate::verdict::{Finding, Verdict};

/// Most functions have loaded by then, and so cost one write.
const LOAD_GRACE: Duration = Duration::from_secs(5);

impl Judge<'_> {
    pub(super) fn function(&self, entry: &Entry, next: &mut NextRound) -> Option<Verdict> {
        let target = self.shared.router.table.target(&entry.id.namespace, &entry.id.name);
        let target = target.filter(|target| target.function.content_version() == entry.content_version)?;
        let function = &target.function;
        let spec = &function.spec;
        let now = Timestamp::now();
        let instances = spec.provisioned(now);
        let progress = self.shared.follow_load(entry, &target, instances, next).unwrap_or_default();

        let package = (spec.executor() != Executor::Container).then(|| self.package_named(spec.package_name()));
        let ready = self.obstacle(&target, package.as_ref()).unwrap_or_else(|| load(&progress));
        let asked = spec.provisioned_concurrency.as_ref().map(|provisioned| provisioned.target_at(now));
        if spec.provisioned_concurrency.as_ref().is_some_and(|provisioned| provisioned.windows.is_some()) {
            next.within(Duration::from_secs(5));
        }
        let verdict = Verdict::new(ready)
            .with("PackageReady", package)
            .with("Provisioned", asked.map(|asked| provisioned(asked, instances, progress.loaded)))
            .with("ToolExposed", self.tool(function))
            .with_field("executor", spec.executor().name())
            .with_field("url", self.urls.get(function.name()))
            .with_field("provisionedReady", asked.map(|_| progress.loaded))
            .with_field("provisionedTarget", asked.map(|_| instances))
            .with_field("provisionedSpecTarget", asked);
        // It is kept while the function cannot run, which may pass.
        Some(if target.revision().is_some() { verdict.with_field("lastLoad", progress.record) } else { verdict })
    }

    /// What keeps it from getting as far as loading its code.
    fn obstacle(&self, target: &Target, package: Option<&Finding>) -> Option<Finding> {
        let function = &target.function;
        if let Some(suspension) = self.suspension() {
            return Some(suspension);
        }
        let mut of_shared_cells = None;
        if let Some(package) = package {
            match self.shared.catalog.environment(function.namespace(), &function.spec.environment.name) {
                Err(error @ EnvironmentError::Missing { .. }) => {
                    return Some(Finding::missing("EnvironmentNotFound", error));
                }
                Err(error) => return Some(Finding::stalled("EnvironmentInvalid", error)),
                Ok(_) if package.truth != Truth::True => return Some(package.clone()),
                Ok(environment) => of_shared_cells = self.trouble(environment.uid()),
            }
        }
        match target.group() {
            Err(failure) if failure.kind == FailureKind::Unavailable => Some(Finding::under_way("Releasing", failure)),
            // The catalog may not have its Package yet.
            Err(failure) => Some(Finding::stalled("CannotRun", failure).after(Duration::from_secs(1))),
            Ok(group) => self.trouble(function.uid()).or(of_shared_cells.filter(|_| group.function().is_none())),
        }
    }

    fn tool(&self, function: &Function) -> Option<Finding> {
        let name = function.tool_name()?;
        if !self.tools.contains(function.name()) {
            return Some(Finding::fault("ToolNameConflict", format!("an older function is the tool {name:?}")));
        }
        let unresolved = function.spec.tool.as_ref()?.pin().and_then(|pin| self.resolve(function, &pin).err());
        Some(unresolved.unwrap_or_else(|| Finding::holds("ToolExposed", format!("it is the tool {name:?}"))))
    }
}

fn load(progress: &Progress) -> Finding {
    match progress.record.as_ref().map(|record| &record.error) {
        Some(Some(error)) => Finding::stalled("LoadFailed", error),
        Some(None) => Finding::holds("Available", "its code has loaded"),
        None if progress.is_awaited => Finding::under_way("Loading", "its code is being loaded").after(LOAD_GRACE),
        None => Finding::holds("Available", "no cell is up for it, so its code will first be loaded by a call"),
    }
}

/// `wanted` is what is left of `asked` within the limits.
fn provisioned(asked: u32, wanted: u32, loaded: u32) -> Finding {
    let count = format!("{loaded} of {wanted} instances are loaded");
    if asked == 0 {
        Finding::fault("ProvisionedDisabled", "it asks for no instance at this time")
    } else if wanted == 0 {
        Finding::fault("ProvisionedDisabled", "with onceOnly, no instance outlasts a call")
    } else if loaded < wanted {
        Finding::fault("ProvisionedWarming", count)
    } else if wanted < asked {
        let limits = format!("{MAX_PROVISIONED}, and to its concurrency or MaxScale");
        Finding::holds("ProvisionedClamped", format!("{count}; the target of {asked} is cut to {limits}"))
    } else {
        Finding::holds("ProvisionedSatisfied", count)
    }
}
