use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::Tenant;

/// Each part has an error type of its own. The registry never tells them apart: it puts the message on the tenant's
/// record, and tries again.
pub type PartError = Box<dyn std::error::Error + Send + Sync>;
pub type Parts = BTreeMap<PartName, Arc<dyn Part>>;

/// One aspect of serving a tenant. Both methods must be safe to repeat, and to drop half-way.
#[async_trait]
pub trait Part: Send + Sync + 'static {
    async fn activate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError>;

    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PartName {
    Provisioning,
    Executor,
    Builder,
    Router,
    Triggers,
}

impl PartName {
    pub const ALL: [Self; 5] = [Self::Provisioning, Self::Executor, Self::Builder, Self::Router, Self::Triggers];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Provisioning => "provisioning",
            Self::Executor => "executor",
            Self::Builder => "builder",
            Self::Router => "router",
            Self::Triggers => "triggers",
        }
    }
}

/// A part that has nothing to set up for a tenant.
pub struct NoWork;

#[async_trait]
impl Part for NoWork {
    async fn activate(&self, _: &Arc<Tenant>) -> Result<(), PartError> {
        Ok(())
    }

    async fn deactivate(&self, _: &Arc<Tenant>) -> Result<(), PartError> {
        Ok(())
    }
}
