//! Calls that name a version or an alias. A version gets a target when it is first called, because most never are.

use std::sync::Arc;

use meitner_resources::{FunctionVersion, Object, Pin};
use meitner_wire::{Failure, FailureKind};

use super::{Table, Target};

impl Table {
    /// `latest` is the function's own target, which keeps those of its versions until it is replaced.
    pub(crate) fn pinned(&self, latest: &Target, pin: &Pin) -> Result<Arc<Target>, Failure> {
        let function = &latest.function;
        let version = self.catalog.pinned(function, pin, fastrand::u8(..100));
        let version = version.map_err(|why| FailureKind::Load.because(why))?;
        let is_known = |known: &&Arc<Target>| known.version.as_ref().is_some_and(|own| Arc::ptr_eq(own, &version));
        if let Some(known) = latest.pinned.lock().iter().find(is_known) {
            return Ok(known.clone());
        }
        let tenant = self.tenant(function.namespace());
        let tenant = tenant.ok_or_else(|| FailureKind::Unavailable.because("the tenant is not being served"))?;
        let function = Arc::new(version.pinned(function));
        let limits = latest.limits.clone();
        let target = Target::new(&self.catalog, &tenant, function, Some(version), &self.settings, limits, Some(latest));

        let is_stored = |version: &Arc<FunctionVersion>| {
            self.catalog
                .versions
                .get(version.namespace(), version.name())
                .is_some_and(|stored| Arc::ptr_eq(&stored, version))
        };
        let target = Arc::new(target);
        let mut known = latest.pinned.lock();
        known.retain(|known| known.version.as_ref().is_some_and(is_stored));
        known.push(target.clone());
        Ok(target)
    }
}
