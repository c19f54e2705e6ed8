//! Short ways to what the crate `deploy` knows of quotas and packages.

use bytes::Bytes;
pub use meitner_deploy::one_more;
use meitner_resources::{Content, Package, Quota};

use crate::{Platform, Result};

impl Platform {
    pub(crate) fn quota(&self, namespace: &str) -> Quota {
        self.deploys.quotas.of(namespace)
    }

    pub(crate) fn counted_packages(&self, namespace: &str) -> usize {
        self.deploys.quotas.counted_packages(namespace)
    }

    pub(crate) async fn read(
        &self,
        tenant_uid: &str,
        package: &Package,
        content: Option<Content<'_>>,
    ) -> Result<Bytes> {
        Ok(self.deploys.packages.read(tenant_uid, package, content).await?)
    }
}
