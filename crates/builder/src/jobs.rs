//! The jobs of one build, which share its time limit.

use std::time::Instant;

use bytes::Bytes;
use meitner_archives::Digest;
use meitner_cells::JobKind;
use meitner_router::{Job, Log};
use meitner_tenancy::Tenant;
use meitner_wire::FailureKind;
use meitner_wire::job::{JobRequest, Task};

use crate::Shared;
use crate::error::BuildError;
use crate::outage::retry_during_outage;

pub struct Jobs<'a> {
    pub shared: &'a Shared,
    pub tenant: &'a Tenant,
    pub kind: JobKind,
    /// The folder of the source's zip that is the package.
    pub root: &'a str,
    pub file_name: String,
    pub began: Instant,
}

impl Jobs<'_> {
    /// `layer` is empty if there is none.
    pub async fn run(&self, task: Task, code: Bytes, layer: Bytes, log: &mut Log) -> Result<Bytes, BuildError> {
        let settings = &self.shared.settings;
        // The manifests have been taken out of their folder.
        let root = if matches!(task, Task::Install { .. }) { "" } else { self.root };
        let request = JobRequest {
            task,
            root: root.into(),
            file_name: self.file_name.clone(),
            max_bytes: settings.max_unpacked_bytes,
            layer_bytes: layer.len(),
        };
        let timeout = settings.timeout.saturating_sub(self.began.elapsed());
        let job = Job { tenant: self.tenant, kind: self.kind.clone(), request, code, layer, timeout };
        self.shared.router.run_job(job, log).await.map_err(|failure| match failure.kind {
            FailureKind::Timeout => BuildError::TimedOut { seconds: settings.timeout.as_secs() },
            _ => BuildError::Job(failure),
        })
    }

    pub async fn store(&self, content: Bytes) -> Result<Digest, BuildError> {
        let put = || self.shared.archives.put(&self.tenant.uid, content.clone());
        retry_during_outage(put).await.map_err(BuildError::StoreResult)
    }
}
