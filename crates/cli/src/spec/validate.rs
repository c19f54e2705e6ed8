//! What must hold between the objects of a spec directory, and between them and the platform's.

use std::collections::{BTreeMap, BTreeSet};

use meitner_resources::{ConfigMap, Function, Object, Package, Secret};
use serde::Deserialize;

use super::directory::{Declared, Specs};
use super::documents::Diagnostic;
use super::kinds::{Id, text};
use super::stored::Stored;
use crate::Result;
use crate::connection::Connection;
use crate::spec::upload::ArchiveUploadSpec;

/// Gives the errors, and adds to the warnings.
pub fn files(specs: &mut Specs) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    let mut warnings = Vec::new();
    let mut origins = BTreeMap::new();
    let mut used = BTreeSet::new();
    let mut used_uploads = BTreeSet::new();
    for Declared { kind, object, origin } in &specs.objects {
        let id = Id::of(object);
        if let Some(other) = origins.insert(id, origin) {
            errors.push(origin.at_field("metadata.name", format_args!("{id} is also in {}", other.file.display())));
        }
        if let Some(violation) = kind.violation(object) {
            // Its message starts with the field.
            let message = violation.to_string();
            let field = message.split(' ').next().unwrap_or_default();
            errors.push(origin.at_field(field, format_args!("{id}: {message}")));
        }
        for (field, kind, name) in needs(object) {
            let needed = Id { kind, name, ..id };
            used.insert(needed);
            if !specs.has(needed) {
                let message = origin.at_field(field, format_args!("{id} names {needed}, which is not in the specs"));
                if kind == "Environment" { warnings.push(message) } else { errors.push(message) }
            }
        }
        if id.kind != "Package" {
            continue;
        }
        let Ok(package) = Package::deserialize(object) else { continue };
        if package.source().or(package.deployment()).is_none() && package.oci().is_none() {
            errors.push(origin.at_field("spec", format_args!("{id} has neither a source nor a deployment")));
        }
        for name in package.archives().filter_map(ArchiveUploadSpec::named_by) {
            used_uploads.insert(name.to_owned());
            if specs.uploads.iter().all(|(upload, _)| upload.name != name) {
                errors.push(
                    origin.at_field(
                        "url",
                        format_args!("{id} names the archive '{name}', which has no ArchiveUploadSpec"),
                    ),
                );
            }
        }
    }
    for Declared { object, origin, .. } in specs.of("Package").filter(|package| !used.contains(&package.id())) {
        warnings.push(origin.at_field("", format_args!("no function uses {}", Id::of(object))));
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
        errors.push(origin.at_field(field, format_args!("the archive '{}' {why}", upload.name)));
    }
    specs.warnings.extend(warnings);
    errors
}

/// The objects that this one names: each with the field, the kind and the name.
fn needs(object: &serde_json::Value) -> Vec<(&'static str, &'static str, &str)> {
    let spec = &object["spec"];
    let called = &spec["functionref"];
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
pub fn conflicts(specs: &Specs, stored: &Stored) -> Vec<Diagnostic> {
    let mut conflicts = Vec::new();
    for declared in &specs.objects {
        let id = declared.id();
        if stored.get(id).is_some_and(|found| !stored.owns(found)) {
            let advice = "rename it, or take it over with --allowconflicts";
            let message = format!("{id} exists in namespace {}, and is not from these specs; {advice}", id.namespace);
            conflicts.push(declared.origin.at_field("metadata.name", message));
        }
    }
    conflicts
}

/// Warns of the Secrets and ConfigMaps that functions name and that do not exist.
pub async fn mounts(specs: &mut Specs, connection: &Connection) -> Result<()> {
    let mut warnings = Vec::new();
    for Declared { object, origin, .. } in specs.of("Function") {
        let function = Function::deserialize(object)?;
        let connection = connection.in_namespace(function.namespace())?;
        let mut warn_unless = |exists: Result<bool>, field, kind, name| {
            // Not everyone may look.
            if matches!(exists, Ok(false)) {
                let message = format!("{} names the {kind} '{name}', which does not exist", Id::of(object));
                warnings.push(origin.at_field(field, message));
            }
        };
        for name in function.spec.secret_names().filter(|name| !function.spec.does_without(name, true)) {
            warn_unless(connection.exists::<Secret>(name).await, "spec.secrets", "Secret", name);
        }
        for name in function.spec.config_map_names().filter(|name| !function.spec.does_without(name, false)) {
            warn_unless(connection.exists::<ConfigMap>(name).await, "spec.configmaps", "ConfigMap", name);
        }
    }
    specs.warnings.extend(warnings);
    Ok(())
}
