//! The objects that code becomes when nothing more is said, the same whether the console or `meitner deploy` makes them.

use crate::{
    Archive, BuildStatus, Environment, EnvironmentSpec, ExecutionStrategy, Function, FunctionPackage,
    FunctionReference, FunctionSpec, HTTPTrigger, HTTPTriggerSpec, InvokeStrategy, Language, Object, Package,
    PackageReference, PackageSpec, Reference, Runtime, labels, rules,
};

pub fn environment_name(language: Language) -> String {
    format!("{language}-env")
}

pub fn environment(Reference { name, namespace }: &Reference, language: Language) -> Environment {
    let runtime = Runtime { image: language.image(), ..Runtime::default() };
    Environment::new(namespace, name, EnvironmentSpec { version: 3, runtime, poolsize: Some(0), ..Default::default() })
}

/// `<function>-pkg-<6 hex digits>`, shortened to fit a label.
pub fn package_name(function: &str, random: u32) -> String {
    let suffix = format!("-pkg-{:06x}", random >> 8);
    format!("{function:.*}", rules::MAX_LABEL - suffix.len()).trim_end_matches('-').to_owned() + &suffix
}

/// It is in its environment's namespace.
pub fn package([name, function]: [&str; 2], environment: Reference, archive: Archive, needs_build: bool) -> Package {
    let (namespace, spec) = (environment.namespace.clone(), PackageSpec { environment, ..PackageSpec::default() });
    let (spec, status) = if needs_build {
        (PackageSpec { source: Some(archive), ..spec }, BuildStatus::Pending)
    } else {
        (PackageSpec { deployment: Some(archive), ..spec }, BuildStatus::Succeeded)
    };
    let mut package = Package::new(&namespace, name, spec);
    package.set_label(labels::FUNCTION, function);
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
        requests_per_pod: Some(language.calls_per_instance().into()),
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
