//! The CRDs, and the objects that break the rules.

use meitner_kubernetes::{ApiError, crds};
use meitner_resources::review::{Rules, is_optional};
use meitner_store::Store;
use serde_json::Value;

use super::cluster::{Checked, Site, items, name};
use super::report::Level::{Failure, Warning};
use super::report::Report;

const REPLACE: &str = "meitner crds | kubectl apply --server-side --force-conflicts --filename -";
/// Fission v1.22 has none of these.
const ADDED_FIELDS: [&str; 2] = ["spec.invocation", "spec.invocationMode"];

pub async fn check(site: &Site, report: &mut Report) -> Checked {
    let (mut absent, mut unfit, mut present, mut older) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for ours in crds::all() {
        let rules = Rules::all().into_iter().find(|rules| ours["spec"]["names"]["kind"] == rules.kind.name);
        match site.api.read(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}", name(&ours))).await {
            Err(error)
                if error.is(404) && site.is_installed() && rules.as_ref().is_some_and(|it| is_optional(it.kind)) =>
            {
                older.push(format!("{} is missing", name(&ours)));
            }
            Err(error) if error.is(404) => absent.push(name(&ours).to_owned()),
            theirs => {
                for fault in faults(&ours, &theirs?) {
                    let is_addition = ADDED_FIELDS.iter().any(|field| fault.ends_with(field));
                    if is_addition { &mut older } else { &mut unfit }.push(format!("{} {fault}", name(&ours)));
                }
                present.extend(rules);
            }
        }
    }
    if !site.is_installed() && !absent.is_empty() {
        report.ok(format_args!("The chart will install {} CRDs", std::mem::take(&mut absent).len()));
    }
    let are_there = report.none_of(Failure, "CRDs are missing", absent, REPLACE);
    if report.none_of(Failure, "CRDs differ from Fission v1.22's", unfit, REPLACE) && are_there && !present.is_empty() {
        report.ok("The CRDs fit");
    }
    report.none_of(Warning, "Versions and asynchronous calls need newer CRDs", older, REPLACE);
    refusals(site, present, report).await
}

fn faults(ours: &Value, theirs: &Value) -> Vec<String> {
    fn fields(version: &Value) -> &Value {
        &version["schema"]["openAPIV3Schema"]["properties"]
    }

    let ours = fields(&ours["spec"]["versions"][0]);
    let Some(version) = items(&theirs["spec"]["versions"]).iter().find(|it| it["name"] == "v1" && it["served"] == true)
    else {
        return vec!["does not serve v1".into()];
    };
    if ours["status"].is_object() && version["subresources"]["status"].is_object() {
        return vec!["has a status subresource, so its status cannot be written".into()];
    }
    let spec = &fields(version)["spec"];
    let lacks =
        |field: &&String| spec["properties"][field].is_null() && spec["x-kubernetes-preserve-unknown-fields"] != true;
    let own = ours["spec"]["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
    own.filter(lacks).map(|field| format!("lacks spec.{field}")).collect()
}

async fn refusals(site: &Site, kinds: Vec<Rules>, report: &mut Report) -> Checked {
    let (store, mut count) = (Store::new(site.api.clone()), 0);
    let (mut in_tenants, mut elsewhere) = (Vec::new(), Vec::new());
    for Rules { kind, check } in kinds {
        let scan = store.scan_json(kind, |id, json| {
            count += 1;
            let list = if site.is_tenant(&id.namespace) { &mut in_tenants } else { &mut elsewhere };
            list.extend(
                check(&json.0).err().map(|it| format!("{} {}/{}: {}", kind.name, id.namespace, id.name, it.reason())),
            );
            Ok(())
        });
        scan.await.map_err(|error| ApiError::Unreachable(error.to_string()))?;
    }
    let are_right =
        report.none_of(Failure, "Objects of tenants would be refused", in_tenants, "Correct or delete them");
    let advice = "Correct them before their namespaces become tenants";
    if report.none_of(Warning, "Objects in other namespaces would be refused", elsewhere, advice) && are_right {
        report.ok(format_args!("All {count} objects keep the rules"));
    }
    Ok(())
}
