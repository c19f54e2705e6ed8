//! Tells the operator what is set aside.

use std::collections::BTreeMap;

use jiff::Timestamp;
use meitner_api::operator::Unaccounted;
use meitner_ledger::{Ledger, LedgerError, SetAside};
use meitner_telemetry::METRICS;

use crate::set_aside::{ARCHIVE, KEPT_FOR, SetAsideList, TENANT, UNREPORTED};
use crate::{Pruner, Result};

/// How many tenants `doctor` is told of.
const TENANTS_IN_RECORD: usize = 100;

/// What is set aside, by tenant. What is deleted first comes first.
pub async fn unaccounted(ledger: &Ledger) -> Result<Vec<Unaccounted>, LedgerError> {
    let mut by_tenant = BTreeMap::new();
    // The ledger gives the oldest first, so a tenant's first item says when its data starts to go.
    for SetAside { tenant, kind, since, bytes, .. } in ledger.set_aside().await? {
        if kind == UNREPORTED {
            continue;
        }
        let summary = by_tenant.entry(tenant.clone()).or_insert_with(|| Unaccounted {
            namespace: None,
            tenant,
            whole_tenant: false,
            counts: BTreeMap::new(),
            archive_bytes: 0,
            until: since.checked_add(KEPT_FOR).unwrap_or(Timestamp::MAX),
        });
        summary.archive_bytes += bytes;
        if kind == TENANT {
            summary.whole_tenant = true;
        } else {
            *summary.counts.entry(kind).or_default() += 1;
        }
    }
    let mut summaries: Vec<_> = by_tenant.into_values().collect();
    for summary in &mut summaries {
        summary.namespace = ledger.known_tenant(&summary.tenant).await?.map(|tenant| tenant.namespace);
    }
    summaries.sort_by_key(|summary| summary.until);
    Ok(summaries)
}

impl Pruner {
    /// Stores what a whole pass has found, and puts it in the metrics, the log and the installation's record.
    pub(crate) async fn store_and_report(&self, aside: SetAsideList) -> Result<()> {
        self.ledger.update_set_aside(&aside.added, &aside.removed()).await?;
        let archives = aside.confirmed.iter().chain(&aside.added).filter(|item| item.kind == ARCHIVE);
        self.archives.set_aside(archives.map(|item| (item.tenant.clone(), item.name.clone())).collect());

        let summaries = unaccounted(&self.ledger).await?;
        METRICS.tenants_set_aside.set(summaries.len() as i64);
        for summary in &summaries {
            if aside.added.iter().any(|item| item.tenant == summary.tenant && item.kind != UNREPORTED) {
                tracing::warn!("no object accounts for this data, which is set aside: {summary}");
            }
        }
        let text = text_for_doctor(&summaries);
        Ok(self.installation.change_record(|record| record.set_aside.clone_from(&text)).await?)
    }
}

fn text_for_doctor(summaries: &[Unaccounted]) -> Option<String> {
    if summaries.is_empty() {
        return None;
    }
    let mut lines: Vec<_> = summaries.iter().take(TENANTS_IN_RECORD).map(ToString::to_string).collect();
    if summaries.len() > TENANTS_IN_RECORD {
        lines.push(format!("and {} more", summaries.len() - TENANTS_IN_RECORD));
    }
    Some(lines.join("\n"))
}
