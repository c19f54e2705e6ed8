//! The objects that code becomes when nothing more is said.

use crate::{
    Archive, BuildStatus, Environment, EnvironmentSpec, ExecutionStrategy, Function, FunctionPackage,
    FunctionReference, FunctionSpec, HTTPTrigger, HTTPTriggerSpec, InvokeStrategy, Language, NextRoute, Object,
    Package, PackageReference, PackageSpec, Reference, Runtime, labels, rules,
};

const PLACEHOLDER_PATH: &str = "/meitner-placeholder-";

/// What an app's route answers unless its owner says otherwise.
pub const APP_METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// `line` is a release line other than the default one.
pub fn environment_name(language: Language, line: Option<&str>) -> String {
    match line {
        Some(line) => format!("{language}-{}-env", line.replace('.', "-")),
        None => format!("{language}-env"),
    }
}

pub fn environment(Reference { name, namespace }: &Reference, language: Language, line: Option<&str>) -> Environment {
    let runtime = Runtime { image: language.image(), ..Runtime::default() };
    let spec = EnvironmentSpec { version: 3, runtime, poolsize: Some(0), ..Default::default() };
    let mut environment = Environment::new(namespace, name, spec);
    environment.set_annotation(crate::annotations::LANGUAGE_VERSION, line.map(Into::into));
    environment
}

/// `<function>-pkg-<6 hex digits>`, shortened to fit a label.
pub fn package_name(function: &str, random: u32) -> String {
    let suffix = format!("-pkg-{:06x}", random >> 8);
    let start = format!("{function:.*}", rules::MAX_LABEL - suffix.len());
    format!("{}{suffix}", start.trim_end_matches('-'))
}

/// A Package for a function, in its environment's namespace.
pub fn package(name: &str, function: &str, environment: Reference, archive: Archive, needs_build: bool) -> Package {
    let namespace = environment.namespace.clone();
    let mut package = Package::new(&namespace, name, PackageSpec { environment, ..PackageSpec::default() });
    package.set_label(labels::FUNCTION, function);
    let status = if needs_build {
        package.spec.source = Some(archive);
        BuildStatus::Pending
    } else {
        package.spec.deployment = Some(archive);
        BuildStatus::Succeeded
    };
    package.set_status(status, None, jiff::Timestamp::now());
    package
}

pub fn function(
    name: &str,
    environment: &Reference,
    language: Language,
    package: &str,
    entrypoint: String,
) -> Function {
    let strategy = ExecutionStrategy { executor_type: Some("poolmgr".into()), ..ExecutionStrategy::default() };
    let namespace = Some(environment.namespace.clone());
    let spec = FunctionSpec {
        environment: environment.clone(),
        package: FunctionPackage {
            packageref: Some(PackageReference { name: Some(package.into()), namespace, resourceversion: None }),
            function_name: Some(entrypoint),
        },
        function_timeout: Some(crate::DEFAULT_TIMEOUT_SECONDS.into()),
        requests_per_pod: Some(crate::Interface::Handler.calls_per_instance(language).into()),
        invoke_strategy: InvokeStrategy { strategy_type: Some("execution".into()), execution_strategy: Some(strategy) },
        ..FunctionSpec::default()
    };
    Function::new(&environment.namespace, name, spec)
}

pub fn trigger_name(function: &str) -> String {
    format!("{function}-route")
}

pub fn trigger(namespace: &str, function: &str, route: String) -> HTTPTrigger {
    let spec = HTTPTriggerSpec {
        functionref: FunctionReference::by_name(function),
        relativeurl: Some(route),
        methods: Some(vec!["GET".into()]),
        ..HTTPTriggerSpec::default()
    };
    HTTPTrigger::new(namespace, &trigger_name(function), spec)
}

/// A trigger that only holds the first route of a function until its deploy takes effect. It has no method, so it
/// answers nothing, and a path of its own, so that it gains no age on the path that it is to have.
pub fn placeholder(namespace: &str, function: &str, next: &NextRoute) -> HTTPTrigger {
    let mut trigger = trigger(namespace, function, format!("{PLACEHOLDER_PATH}{}", next.id));
    trigger.spec.methods = None;
    next.stage_on(&mut trigger);
    trigger
}

pub fn is_placeholder(trigger: &HTTPTrigger) -> bool {
    trigger.spec.path().starts_with(PLACEHOLDER_PATH) && trigger.spec.all_methods().next().is_none()
}
