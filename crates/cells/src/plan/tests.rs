use serde_json::{Value, json};

use super::*;
use crate::{CellId, Scope, Unsupported};

const BUILT_IN: &str = "meitner/python";
const IMAGE: &str = "example/runtime";
const BUILT_IN_ONLY: Capabilities = Capabilities::built_in_only(Unsupported("cannot run here"));

/// A function with the objects that it names.
#[derive(Clone)]
struct Case {
    function: Function,
    environment: Environment,
    package: Option<Package>,
    version: Option<FunctionVersion>,
    capabilities: Capabilities,
}

impl Lookup for Case {
    fn usable_environment(&self, _: &str, _: &str) -> Result<Arc<Environment>, Failure> {
        Ok(self.environment.clone().into())
    }

    fn package(&self, _: &str, _: &str) -> Option<Arc<Package>> {
        self.package.clone().map(Arc::new)
    }
}

fn parse<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

impl Case {
    fn on(image: &str) -> Self {
        let named = json!({ "name": "env", "namespace": "shop" });
        let function =
            json!({ "environment": named, "package": { "packageref": { "name": "code" } }, "InvokeStrategy": {} });
        let package = json!({ "environment": named, "deployment": { "literal": "eA==" } });
        let mut function = Function::new("shop", "hello", parse(function));
        function.metadata.uid = Some("uid".into());
        Self {
            function,
            environment: Environment::new("shop", "env", parse(json!({ "version": 3, "runtime": { "image": image } }))),
            package: Some(Package::new("shop", "code", parse(package))),
            version: None,
            capabilities: Capabilities::ALL,
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn executor(mut self, name: &str) -> Self {
        let strategy = json!({ "ExecutorType": name, "MinScale": 2, "MaxScale": 5 });
        self.function.spec.invoke_strategy.execution_strategy = parse(strategy);
        self
    }

    fn container() -> Self {
        let container = json!({ "name": "web", "image": IMAGE, "ports": [{ "containerPort": 80 }] });
        let mut case = Self::on(IMAGE).executor("container");
        case.function.spec.podspec = parse(json!({ "containers": [container] }));
        case
    }

    fn own_cell(self) -> Self {
        self.with(|case| case.function.annotate(annotations::OWN_CELL, "true"))
    }

    fn holding_many(self) -> Self {
        self.with(|case| case.environment.spec.allowed_functions_per_container = Some("infinite".into()))
    }

    fn secrets(mut self, names: &[&str]) -> Self {
        self.function.spec.secrets =
            Some(names.iter().map(|name| parse(json!({ "name": name, "namespace": "shop" }))).collect());
        self
    }

    fn new_code(self) -> Self {
        self.with(|case| case.package.as_mut().unwrap().metadata.generation = Some(2))
    }

    fn pinned(self) -> Self {
        self.with(|case| case.version = Some(FunctionVersion::new("shop", "hello-v1", Default::default())))
    }

    fn built_in_only(self) -> Self {
        Self { capabilities: BUILT_IN_ONLY, ..self }
    }

    fn plan(&self) -> Result<Plan, Failure> {
        let function = self.function.clone().into();
        Plan::new(self, "tenant", &function, self.version.as_ref(), Duration::from_secs(120), self.capabilities)
    }

    fn group(&self) -> Group {
        self.plan().unwrap().group
    }

    fn refusal(&self) -> Failure {
        self.plan().err().unwrap()
    }
}

#[test]
fn the_executor_and_the_runtime_choose_the_kind_of_group() {
    let kind = |case: Case| case.group().kind;
    assert!(matches!(kind(Case::on(BUILT_IN)), GroupKind::Shared { secrets: None, edition: None, .. }));
    assert!(matches!(kind(Case::on(BUILT_IN).own_cell()), GroupKind::Dedicated { .. }));
    assert!(matches!(kind(Case::on(BUILT_IN).executor("newdeploy")), GroupKind::Deployment { .. }));
    assert!(matches!(kind(Case::on(IMAGE)), GroupKind::Claimed { .. }));
    assert!(matches!(kind(Case::on(IMAGE).holding_many()), GroupKind::Pool { .. }));
    assert!(matches!(kind(Case::on(IMAGE).holding_many().executor("newdeploy")), GroupKind::ImageDeployment { .. }));
    assert!(matches!(kind(Case::container()), GroupKind::Container { .. }));
}

#[test]
fn without_deployments_the_controller_keeps_a_newdeploy_function_within_its_scale() {
    let plan = Case::on(BUILT_IN).executor("newdeploy").built_in_only().plan().unwrap();
    assert!(matches!(plan.group.kind, GroupKind::Dedicated { .. }));
    assert_eq!(plan.bounds(jiff::Timestamp::now()), Bounds { least: 2, retained: 0, most: 5 });
}

#[test]
fn an_image_that_cannot_run_is_refused_with_the_reason_of_the_seam() {
    assert_eq!(Case::on(IMAGE).built_in_only().refusal().message, r#"the image "example/runtime" cannot run here"#);
    assert_eq!(Case::container().built_in_only().refusal().message, "a container cannot run here");
}

#[test]
fn new_code_needs_new_cells_only_where_an_image_was_claimed_for_the_old() {
    let moves = |case: Case| case.group() != case.new_code().group();
    assert!(moves(Case::on(IMAGE)));
    assert!(!moves(Case::on(IMAGE).holding_many()));
    assert!(!moves(Case::on(IMAGE).executor("newdeploy")));
    assert!(!moves(Case::on(BUILT_IN)));
    assert!(!moves(Case::on(BUILT_IN).own_cell()));
}

#[test]
fn a_memory_limit_binds_the_instances_of_a_shared_cell_and_replaces_a_dedicated_one() {
    let limit = |case: &mut Case| case.function.spec.resources = parse(json!({ "limits": { "memory": "128Mi" } }));
    let shared = Case::on(BUILT_IN).with(limit).plan().unwrap();
    assert_eq!(shared.revision.memory_bytes, Some(128 << 20));
    assert_eq!(shared.group, Case::on(BUILT_IN).group());

    let dedicated = Case::on(BUILT_IN).own_cell().with(limit).plan().unwrap();
    assert_eq!(dedicated.revision.memory_bytes, None);
    assert_ne!(dedicated.group, Case::on(BUILT_IN).own_cell().group());
}

#[test]
fn a_split_environment_has_a_group_for_each_set_of_secrets() {
    let whole = Case::on(BUILT_IN);
    assert_eq!(whole.clone().secrets(&["a"]).group(), whole.group());
    assert!(whole.group().needs_landlock());

    let split = whole.with(|case| case.environment.annotate(annotations::SPLIT_BY_SECRETS, "true"));
    let group = |secrets: &[&str]| split.clone().secrets(secrets).group();
    assert_eq!(group(&["a", "b"]), group(&["b", "a"]));
    assert_ne!(group(&["a", "b"]), group(&["a"]));
    assert!(!group(&["a"]).needs_landlock());
    assert!(matches!(Scope::of(&group(&["a"])), Some(Scope::Set(_))));
}

#[test]
fn a_cell_keeps_its_credentials_when_it_is_claimed() {
    let case = Case::on(IMAGE);
    let identity = |group| {
        let cell = CellId { group, name: "cell".into() };
        json!(cell.identity(&meitner_wire::Key::from_secret(b"key")))
    };
    let pool = Group::new("shop", "tenant", GroupKind::pool_of(&case.environment));
    assert_eq!(identity(case.group()), identity(pool));
}

#[test]
fn a_version_runs_wherever_it_can_have_an_instance_or_a_cell_of_its_own() {
    assert_eq!(Case::on(BUILT_IN).pinned().group(), Case::on(BUILT_IN).group());
    assert_ne!(Case::on(BUILT_IN).own_cell().pinned().group(), Case::on(BUILT_IN).own_cell().group());
    assert_ne!(Case::on(IMAGE).pinned().group(), Case::on(IMAGE).group());
    assert_eq!(Case::on(IMAGE).holding_many().pinned().refusal().message, ONLY_THE_LATEST);
    assert_eq!(Case::container().pinned().refusal().message, ONLY_THE_LATEST);
}

#[test]
fn a_function_waits_for_its_first_build_and_runs_its_old_code_during_later_ones() {
    let outcome = |status, was_built: bool| {
        let mut case = Case::on(BUILT_IN);
        let package = case.package.as_mut().unwrap();
        package.spec.source = package.spec.deployment.clone();
        package.spec.deployment.take_if(|_| !was_built);
        package.status = parse(json!({ "buildstatus": status }));
        case.plan().err().map(|failure| failure.kind)
    };
    assert_eq!(outcome("pending", false), Some(FailureKind::Unavailable));
    assert_eq!(outcome("running", false), Some(FailureKind::Unavailable));
    assert_eq!(outcome("failed", false), Some(FailureKind::Load));
    assert_eq!(outcome("running", true), None);
    assert_eq!(outcome("failed", true), None);

    let missing = Case { package: None, ..Case::on(BUILT_IN) }.refusal();
    assert_eq!(missing.message, r#"its Package "code" does not exist"#);
}

#[test]
fn retained_pods_keep_one_cell_of_a_built_in_runtime_and_spare_those_of_an_image() {
    let retain = |case: &mut Case| {
        case.function.spec.retain_pods = Some(3);
        case.function.spec.concurrency = Some(7);
    };
    let bounds = |case: Case| case.with(retain).plan().unwrap().bounds(jiff::Timestamp::now());
    assert_eq!(bounds(Case::on(BUILT_IN).own_cell()), Bounds { least: 1, ..Bounds::ON_DEMAND });
    assert_eq!(bounds(Case::on(IMAGE)), Bounds { least: 0, retained: 3, most: 7 });
}
