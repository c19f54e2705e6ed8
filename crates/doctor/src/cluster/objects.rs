//! The CRDs, and the objects that break the rules.

use meitner_kubernetes::crds;
use meitner_resources::FissionTenant;
use meitner_resources::review::{NO_WORKFLOWS, Rules, UNSUPPORTED_KINDS, is_optional};
use meitner_store::Store;

use super::snapshot::{ReadError, Snapshot};
use super::views::Crd;
use crate::health;
use crate::report::Level::{Failure, Warning};
use crate::report::Report;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const REPLACE: &str = "meitner crds | kubectl apply --server-side --force-conflicts --filename -";
/// The fields of a spec that Fission v1.22 does not have.
const ADDED_FIELDS: [&str; 11] = [
    "corsConfig",
    "env",
    "envFrom",
    "invocation",
    "invocationMode",
    "provisionedConcurrency",
    "routeConfig",
    "state",
    "streaming",
    "tool",
    "versioning",
];

pub async fn check(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let mut absent = Vec::new();
    let mut unfit = Vec::new();
    let mut outdated = Vec::new();
    let mut present_kinds = Vec::new();
    for ours in crds::all() {
        let ours: Crd = serde_json::from_value(serde_json::to_value(ours)?)?;
        let name = &ours.metadata.name;
        let rules = Rules::all()
            .into_iter()
            .chain([Rules::of::<FissionTenant>()])
            .find(|rules| rules.kind.name == ours.spec.names.kind);
        let Some(theirs) = cluster.api.find::<Crd>(&format!("{CRDS}/{name}")).await? else {
            if cluster.is_installed() && rules.is_some_and(|rules| is_optional(rules.kind)) {
                outdated.push(format!("{name} is missing"));
            } else {
                absent.push(name.clone());
            }
            continue;
        };
        let is_later = rules.is_some_and(|rules| is_optional(rules.kind));
        let (additions, others): (Vec<_>, Vec<_>) =
            differences(&ours, &theirs).into_iter().partition(|difference| is_later || difference.is_an_addition());
        for (list, differences) in [(&mut outdated, additions), (&mut unfit, others)] {
            let texts: Vec<_> = differences.iter().map(ToString::to_string).collect();
            list.extend((!texts.is_empty()).then(|| format!("{name} {}", texts.join(", "))));
        }
        present_kinds.extend(rules);
    }

    if !cluster.is_installed() && !absent.is_empty() {
        report.ok(format_args!("The chart will install {} CRDs", absent.len()));
        absent.clear();
    }
    report.fault_if_any(Failure, "CRDs are missing", &absent, REPLACE);
    report.fault_if_any(Failure, "CRDs differ from Fission v1.22's", &unfit, REPLACE);
    if absent.is_empty() && unfit.is_empty() && !present_kinds.is_empty() {
        report.ok("The CRDs fit");
    }
    report.fault_if_any(Warning, "Status, versions and the later fields need newer CRDs", &outdated, REPLACE);
    unsupported(cluster, report).await?;
    refusals(cluster, present_kinds, report).await
}

/// How the cluster's CRD falls short of ours.
#[derive(Debug, PartialEq, thiserror::Error)]
enum Difference {
    #[error("does not serve v1")]
    NotServed,
    #[error("has no place for conditions")]
    NoConditions,
    #[error("lacks spec.{0}")]
    MissingField(String),
}

impl Difference {
    fn is_an_addition(&self) -> bool {
        *self == Self::NoConditions
            || matches!(self, Self::MissingField(field) if ADDED_FIELDS.contains(&field.as_str()))
    }
}

fn differences(ours: &Crd, theirs: &Crd) -> Vec<Difference> {
    let Some(theirs) = theirs.spec.versions.iter().find(|version| version.name == "v1" && version.served) else {
        return vec![Difference::NotServed];
    };
    let Some(ours) = ours.spec.versions.first() else { return Vec::new() };
    let our_fields = &ours.schema.root.properties;
    let their_fields = &theirs.schema.root.properties;
    let has_conditions = their_fields.status.is_some() && theirs.subresources.status.is_some();
    let is_kept =
        |field: &&String| their_fields.spec.keeps_unknown_fields || their_fields.spec.properties.contains_key(*field);
    let missing = our_fields.spec.properties.keys().filter(|field| !is_kept(field));
    missing
        .cloned()
        .map(Difference::MissingField)
        .chain((!has_conditions).then_some(Difference::NoConditions))
        .collect()
}

async fn unsupported(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let mut found = Vec::new();
    for kind in UNSUPPORTED_KINDS {
        if cluster.api.find::<Crd>(&format!("{CRDS}/{}.fission.io", kind.plural)).await?.is_some() {
            let objects = cluster.api.list_metadata(&format!("/apis/{}/{}", kind.api_version, kind.plural), "").await?;
            found.extend(objects.iter().map(|object| format!("{} {}", kind.name, object.full_name())));
        }
    }
    report.fault_if_any(Warning, NO_WORKFLOWS, &found, "Do their work in another way, and delete them");
    Ok(())
}

async fn refusals(cluster: &Snapshot, kinds: Vec<Rules>, report: &mut Report) -> Result<(), ReadError> {
    let store = Store::new(cluster.api.0.clone());
    let mut count = 0;
    let mut in_tenants = Vec::new();
    let mut elsewhere = Vec::new();
    let mut faults = Vec::new();
    for Rules { kind, check } in kinds {
        let scan = store.scan_json(kind, |id, json| {
            count += 1;
            if let Err(refusal) = check(&json.0) {
                let list = if cluster.is_tenant(&id.namespace) { &mut in_tenants } else { &mut elsewhere };
                list.push(format!("{} {}/{}: {}", kind.name, id.namespace, id.name, refusal.reason()));
            } else if cluster.is_tenant(&id.namespace) || id.namespace.is_empty() {
                faults.extend(health::fault_of(&id, &json));
            }
            Ok(())
        });
        scan.await?;
    }
    report.fault_if_any(Failure, "Objects of tenants would be refused", &in_tenants, "Correct or delete them");
    let advice = "Correct them before their namespaces become tenants";
    report.fault_if_any(Warning, "Objects in other namespaces would be refused", &elsewhere, advice);
    if in_tenants.is_empty() && elsewhere.is_empty() {
        report.ok(format_args!("All {count} objects keep the rules"));
    }
    health::report_faults(&faults, report);
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Of our CRD of this kind, and a copy whose one version has been changed.
    fn differences_after(kind: &str, change: impl FnOnce(&mut Value)) -> Vec<Difference> {
        let mut all = crds::all().into_iter().map(|crd| serde_json::to_value(crd).unwrap());
        let ours = all.find(|crd| crd["spec"]["names"]["kind"] == kind).unwrap();
        let mut theirs = ours.clone();
        change(&mut theirs["spec"]["versions"][0]);
        differences(&serde_json::from_value(ours).unwrap(), &serde_json::from_value(theirs).unwrap())
    }

    #[test]
    fn a_crd_is_compared_by_its_version_its_status_and_the_fields_of_its_spec() {
        assert_eq!(differences_after("Package", |_| ()), []);
        assert_eq!(differences_after("Package", |version| version["served"] = json!(false)), [Difference::NotServed]);
        assert_eq!(
            differences_after("Package", |version| version["subresources"] = json!({})),
            [Difference::NoConditions]
        );

        let lacking = differences_after("Function", |version| {
            let spec = &mut version["schema"]["openAPIV3Schema"]["properties"]["spec"];
            spec["x-kubernetes-preserve-unknown-fields"] = json!(false);
            spec["properties"].as_object_mut().unwrap().retain(|name, _| name != "invocation" && name != "package");
        });
        assert_eq!(lacking, ["invocation", "package"].map(|field| Difference::MissingField(field.into())));
        assert!(lacking[0].is_an_addition() && !lacking[1].is_an_addition());
    }
}
