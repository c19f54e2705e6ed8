//! Tenants, as people read them.

use meitner_cli::{Result, output};
use meitner_console::{TenantDetails, TenantSummary, Unaccounted};
use meitner_ledger::{Action, Bar};
use meitner_resources::QuotaUnit;
use meitner_resources::quantity::Size;
use serde::Serialize;
use serde_json::json;

use super::limits::flag;

fn or_dash(text: &Option<String>) -> String {
    text.clone().unwrap_or("-".into())
}

/// As the API spells it.
fn word(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().into()
}

fn state(tenant: &TenantSummary) -> String {
    match (tenant.suspended, tenant.phase.as_str()) {
        (true, "active") => "suspended".into(),
        (true, phase) => format!("suspended,{phase}"),
        (false, phase) => phase.into(),
    }
}

pub fn title(TenantSummary { namespace, subject, .. }: &TenantSummary) -> String {
    subject.as_ref().map_or(namespace.clone(), |subject| format!("{namespace} ({})", subject.escape_debug()))
}

pub fn set_aside(data: &[Unaccounted]) -> Result<()> {
    let row = |it: &Unaccounted| [or_dash(&it.namespace), it.tenant.clone(), format!("{:.0}", it.until), it.what()];
    output::table(&["NAMESPACE", "UID", "UNTIL", "WHAT"], data.iter().map(row))
}

pub fn tenants(tenants: &[TenantSummary]) -> Result<()> {
    let row = |it: &TenantSummary| {
        let (subject, realm, created) = (or_dash(&it.subject), or_dash(&it.realm), or_dash(&it.created_at));
        [it.namespace.clone(), state(it), it.functions.to_string(), word(it.source), created, realm, subject]
    };
    output::table(
        &["NAMESPACE", "STATE", "FUNCTIONS", "SOURCE", "CREATED", "REALM", "SUBJECT"],
        tenants.iter().map(row),
    )
}

pub fn details(details: &TenantDetails) -> Result<()> {
    let tenant = &details.summary;
    let parts = tenant.parts.iter().map(|(name, state)| format!("{} {}", name.as_str(), word(state)));
    let fields = [
        ("Subject:", or_dash(&tenant.subject)),
        ("Realm:", or_dash(&tenant.realm)),
        ("Prefix:", or_dash(&tenant.prefix)),
        ("Source:", word(tenant.source)),
        ("Created:", or_dash(&tenant.created_at)),
        ("State:", state(tenant)),
        ("Parts:", Vec::from_iter(parts).join(", ")),
        ("Error:", or_dash(&tenant.error)),
    ];
    output::table(&["Namespace:", &output::safe(&tenant.namespace)], fields.map(|(name, value)| [name.into(), value]))?;
    output::line("")?;
    quotas(details)
}

pub fn quotas(tenant: &TenantDetails) -> Result<()> {
    let rows = tenant.quotas.iter().map(|(&name, quota)| {
        let [used, limit, default] = [quota.used, Some(quota.limit), Some(quota.default)]
            .map(|amount| or_dash(&amount.map(|amount| quantity(amount, name.unit()))));
        [flag(name), used, limit, default]
    });
    output::table(&["QUOTA", "USED", "LIMIT", "DEFAULT"], rows)
}

/// In a form that the flags take.
fn quantity(amount: u64, unit: QuotaUnit) -> String {
    match unit {
        QuotaUnit::Bytes if amount > 0 => Size(amount).quantity(),
        QuotaUnit::Millicores if amount.is_multiple_of(1000) => (amount / 1000).to_string(),
        QuotaUnit::Millicores => format!("{amount}m"),
        _ => amount.to_string(),
    }
}

pub fn bars(bars: &[Bar]) -> Result<()> {
    output::table(&["NAMESPACE", "BARRED"], bars.iter().map(|bar| [bar.namespace.clone(), bar.barred_at.to_string()]))
}

pub fn actions(actions: &[Action]) -> Result<()> {
    let row = |it: &Action| [it.time.to_string(), it.action.clone(), it.namespace.clone(), it.detail.clone()];
    output::table(&["TIME", "ACTION", "NAMESPACE", "DETAIL"], actions.iter().map(row))
}
