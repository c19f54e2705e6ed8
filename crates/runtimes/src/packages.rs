//! Fetching a runtime's base packages. Functions that need none do not wait for it.

use std::fs::{self, File};
use std::time::Duration;

use crate::recipe::Recipe;
use crate::{Runtime, RuntimeError, folders, run};

const RETRY: Duration = Duration::from_secs(60);
/// Tenants read this. The installer's own words may name the operator's registry and its credentials.
const FAILURE_NOTICE: &str = "the server could not fetch them; its log has the cause, and it tries again each minute";

impl Runtime {
    /// Returns once the base packages are there.
    pub async fn keep_fetching_packages(self) {
        let notice = self.packages.join("error");
        let _ = fs::remove_file(&notice);
        while let Err(error) = self.fetch_packages().await {
            tracing::warn!("cannot fetch the base packages of {}: {error}", self.language);
            let _ = fs::write(&notice, FAILURE_NOTICE).and_then(|()| folders::make_readable(&notice));
            tokio::time::sleep(RETRY).await;
        }
        let _ = fs::remove_file(notice);
    }

    pub async fn fetch_packages(&self) -> Result<(), RuntimeError> {
        let lib = self.packages.join("lib");
        if lib.exists() {
            return Ok(());
        }
        // Outside the folder that cells see, or a tenant could hold the lock.
        let lock = File::create(self.packages.with_added_extension("lock"))?;
        while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        if lib.exists() {
            return Ok(());
        }
        tracing::info!("fetching the base packages of {}, once", self.language);
        let staging = tempfile::tempdir_in(self.packages.parent().unwrap_or(&self.packages))?;
        let mut fetch = Recipe::of(self.language).script(&self.interpreter.executable, &self.folder, "fetch");
        run(fetch.arg(staging.path())).await?;
        Ok(folders::publish(staging.path(), &lib)?)
    }
}
