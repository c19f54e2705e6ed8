//! One tenant's own limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use meitner_resources::{Namespace, QuotaName, QuotaOverrides};
use serde_json::Value;

use super::{Operator, TenantDetails};
use crate::api::conditions::{IfMatch, Tag};
use crate::api::extract::{Fields, Name};
use crate::{Platform, Result};

const MAX_BODY_BYTES: u64 = 16 * 1024;

/// Null gives a quota back its default. Those that are not named stay as they are.
pub async fn set(
    _: Operator,
    State(platform): State<Arc<Platform>>,
    Name(tenant): Name,
    condition: IfMatch,
    Fields(given): Fields<BTreeMap<QuotaName, Option<Value>>, MAX_BODY_BYTES>,
) -> Result<(Tag, Json<TenantDetails>)> {
    let _alone = platform.locks.tenant(&tenant).await?;
    let (namespace, _) = platform.matching_tenant(&tenant, &condition).await?;
    let read =
        |(name, limit): (QuotaName, Option<Value>)| Ok((name, limit.map(|it| name.read_limit(&it)).transpose()?));
    let limits: Vec<_> = given.into_iter().map(read).collect::<Result<_>>()?;
    let change = |namespace: &mut Namespace| {
        let mut overrides = QuotaOverrides::of(namespace);
        for &(name, limit) in &limits {
            match limit {
                Some(limit) => overrides.0.insert(name, limit),
                None => overrides.0.remove(&name),
            };
        }
        overrides.mark(namespace);
    };
    if platform.mark(&namespace, change).await? {
        let said = limits.iter().map(|(name, limit)| {
            format!("{}={}", name.as_str(), limit.map_or("default".into(), |limit| limit.to_string()))
        });
        platform.record_action("quota", &tenant, Vec::from_iter(said).join(" ")).await;
    }
    platform.details(&tenant).await
}
