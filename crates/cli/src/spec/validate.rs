//! What must hold between the objects of a spec directory, and between them and the platform's.

use std::collections::{BTreeMap, BTreeSet};

use meitner_resources::{ConfigMap, Function, Object, Package, Secret};
use serde::Deserialize;

use super::directory::{Declared, Specs};
use super::kinds::{Id, text};
use super::stored::Stored;
use crate::Result;
use crate::connection::Connection;
use crate::spec::upload::ArchiveUploadSpec;

/// Gives the errors, and adds to the warnings.
pub fn files(specs: &mut Specs) -> Vec<String> {
    let (mut faults, mut warnings, mut first) = (Vec::new(), Vec::new(), BTreeMap::new());
    let (mut used, mut used_uploads) = (BTreeSet::new(), BTreeSet::new());
    for Declared { kind, object, origin } in &specs.objects {
        let id = Id::of(object);
        if let Some(other) = first.insert(id, origin) {
            faults.push(origin.say("metadata.name", format_args!("{id} is also in {}", other.file.display())));
        }
        if let Some(fault) = kind.fault(object).map(|fault| fault.to_string()) {
            faults.push(origin.say(fault.split(' ').next().unwrap_or_default(), format_args!("{id}: {fault}")));
        }
        for (field, kind, name) in needs(object) {
            let needed = Id { kind, name, ..id };
            used.insert(needed);
            if !specs.has(needed) {
                let message = origin.say(field, format_args!("{id} names {needed}, which is not in the specs"));
                if kind == "Environment" { warnings.push(message) } else { faults.push(message) }
            }
        }
        let Some(package) = Package::deserialize(object).ok().filter(|_| id.kind == "Package") else { continue };
        if package.source().or(package.deployment()).is_none() {
            faults.push(origin.say("spec", format_args!("{id} has neither a source nor a deployment")));
        }
        for name in package.archives().filter_map(ArchiveUploadSpec::named_by) {
            used_uploads.insert(name.to_owned());
            if specs.uploads.iter().all(|(upload, _)| upload.name != name) {
                faults.push(
                    origin.say("url", format_args!("{id} names the archive '{name}', which has no ArchiveUploadSpec")),
                );
            }
        }
    }
    for Declared { object, origin, .. } in specs.of("Package").filter(|it| !used.contains(&Id::of(&it.object))) {
        warnings.push(origin.say("", format_args!("no function uses {}", Id::of(object))));
    }
    let mut names = BTreeSet::new();
    for (upload, origin) in &specs.uploads {
        let (field, why) = if !names.insert(&upload.name) {
            ("name", "is declared twice".into())
        } else if !used_uploads.contains(&upload.name) {
            ("name", "is used by no Package".into())
        } else if let Err(error) = upload.files(&specs.path) {
            ("include", format!("cannot be made: {error}"))
        } else {
            continue;
        };
        faults.push(origin.say(field, format_args!("the archive '{}' {why}", upload.name)));
    }
    specs.warnings.extend(warnings);
    faults
}

/// The objects that this one names: each with the field, the kind and the name.
fn needs(object: &serde_json::Value) -> Vec<(&'static str, &'static str, &str)> {
    let (spec, called) = (&object["spec"], &object["spec"]["functionref"]);
    let mut needs = vec![
        ("spec.environment", "Environment", text(&spec["environment"]["name"])),
        ("spec.functionName", "Function", text(&spec["functionName"])),
        ("spec.package.packageref", "Package", text(&spec["package"]["packageref"]["name"])),
    ];
    match called["functionweights"].as_object().filter(|_| called["type"] == "function-weights") {
        Some(weights) => needs.extend(weights.keys().map(|name| ("functionweights", "Function", name.as_str()))),
        None => needs.push(("spec.functionref.name", "Function", text(&called["name"]))),
    }
    needs.retain(|(.., name)| !name.is_empty());
    needs
}

/// The objects that exist, and are not this directory's.
pub fn conflicts(specs: &Specs, stored: &Stored) -> Vec<String> {
    let conflict = |Declared { object, origin, .. }: &Declared| {
        let id = Id::of(object);
        stored.get(id).filter(|found| !stored.owns(found))?;
        let message = format!("{id} exists in namespace {}, and is not from these specs", id.namespace);
        Some(origin.say("metadata.name", message + "; rename it, or take it over with --allowconflicts"))
    };
    specs.objects.iter().filter_map(conflict).collect()
}

/// Warns of the Secrets and ConfigMaps that functions name and that do not exist.
pub async fn mounts(specs: &mut Specs, connection: &Connection) -> Result<()> {
    let mut warnings = Vec::new();
    for Declared { object, origin, .. } in specs.of("Function") {
        let function = Function::deserialize(object)?;
        let here = connection.in_namespace(function.namespace())?;
        let mut warn_unless = |exists: Result<bool>, field, kind, name| {
            // Not everyone may look.
            let message = format!("{} names the {kind} '{name}', which does not exist", Id::of(object));
            warnings.extend(matches!(exists, Ok(false)).then(|| origin.say(field, message)));
        };
        for name in function.spec.secret_names() {
            warn_unless(here.exists::<Secret>(name).await, "spec.secrets", "Secret", name);
        }
        for name in function.spec.config_map_names() {
            warn_unless(here.exists::<ConfigMap>(name).await, "spec.configmaps", "ConfigMap", name);
        }
    }
    specs.warnings.extend(warnings);
    Ok(())
}
