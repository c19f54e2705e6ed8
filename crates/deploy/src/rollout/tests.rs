use std::time::Duration;

use meitner_resources::{
    Archive, BuildStatus, Environment, Language, Namespace, NextRoute, Quota, Reference, RouteChange, labels, named,
    starter,
};
use meitner_store::Store;
use meitner_tenancy::Source;
use tokio::sync::watch;

use super::fixtures::{FakeRunner, MemoryStore, Trials};
use super::*;

const NAMESPACE: &str = "shop";
const FOREIGN_PATH: &str = "/theirs";
const ROUTE: &str = "cart-route";

/// A console, and a tenant whose function `cart` runs the package `old` at `/cart`.
struct Console {
    objects: MemoryStore,
    store: Store,
    runner: Arc<FakeRunner>,
    rollout: Arc<Rollout>,
}

/// What a user can see of the function.
#[derive(Debug, PartialEq)]
struct Visible {
    package: String,
    timeout: u64,
    secrets: Vec<String>,
    variables: usize,
    path: Option<String>,
}

fn as_before() -> Visible {
    Visible { package: "old".into(), timeout: 60, secrets: vec![], variables: 0, path: Some("/cart".into()) }
}

/// What [`Console::change`] asks for.
fn as_deployed(package: &str) -> Visible {
    Visible {
        package: package.into(),
        timeout: 9,
        secrets: vec!["db".into()],
        variables: 1,
        path: Some(format!("/{package}")),
    }
}

fn environment() -> Reference {
    Reference { name: "python-env".into(), namespace: NAMESPACE.into() }
}

fn package(name: &str, needs_build: bool) -> Package {
    starter::package(name, "cart", environment(), Archive::literal(name.into()), needs_build)
}

/// With the clock paused, this returns when all that can happen within a minute has happened.
async fn settle() {
    tokio::time::sleep(Duration::from_secs(60)).await;
}

impl Console {
    async fn start() -> Self {
        let objects = MemoryStore::default();
        let store = Store::new(objects.clone());
        store.create(&package("old", false)).await.unwrap();
        store
            .create(&starter::function("cart", &environment(), Language::Python, "old", "main.main".into()))
            .await
            .unwrap();
        store.create(&starter::trigger(NAMESPACE, "cart", "/cart".into())).await.unwrap();
        Self::over(objects).await
    }

    async fn over(objects: MemoryStore) -> Self {
        let store = Store::new(objects.clone());
        let catalog = Catalog::follow(store.clone());
        catalog.listed().await;
        let namespace = Namespace { metadata: named("", NAMESPACE), ..Namespace::default() };
        let runner = Arc::new(FakeRunner {
            tenant: watch::Sender::new(Tenant::of(&namespace, Source::Watcher).into()),
            trials: watch::Sender::new(Trials::Load),
            tried: Default::default(),
            foreign_path: FOREIGN_PATH,
        });
        let quotas = Quotas::new(catalog.clone(), Quota { http_triggers: 2, ..Quota::default() });
        let rollout = Arc::new(Rollout::new(catalog, Arc::default(), quotas, runner.clone()));
        rollout.start();
        Self { objects, store, runner, rollout }
    }

    /// Another console, which has nothing of this one's but the objects.
    async fn restarted(&self) -> Self {
        Self::over(self.objects.copy()).await
    }

    fn tenant(&self) -> Arc<Tenant> {
        self.runner.tenant.borrow().clone()
    }

    fn change_tenant(&self, change: impl FnOnce(&mut Tenant)) {
        self.runner.tenant.send_modify(|tenant| change(Arc::make_mut(tenant)));
    }

    fn have_trials(&self, trials: Trials) {
        self.runner.trials.send_replace(trials);
    }

    fn trials_begun(&self) -> usize {
        self.runner.tried.lock().len()
    }

    async fn get<T: Object>(&self, name: &str) -> Option<T> {
        self.store.get(NAMESPACE, name).await.unwrap()
    }

    async fn function(&self) -> Function {
        self.get("cart").await.unwrap()
    }

    async fn next(&self) -> Option<Next> {
        Next::of(&self.function().await).unwrap()
    }

    async fn has_staged_route(&self) -> bool {
        NextRoute::of(&self.get(ROUTE).await.unwrap()).unwrap().is_some()
    }

    async fn delete<T: Object>(&self, name: &str) {
        let object: T = self.get(name).await.unwrap();
        self.rollout.catalog.commit(vec![Write::delete(&object)]).await.unwrap();
    }

    /// Stores the package, and gives a change of everything that a deploy can change. The route is the package's name.
    async fn change(&self, package: Package) -> Change {
        self.rollout.catalog.commit(vec![Write::create(&package).unwrap()]).await.unwrap();
        let function = self.function().await;
        let route = RouteChange { path: Some(format!("/{}", package.name())), ..RouteChange::default() };
        let route = self.rollout.routes.update(&self.tenant(), &function, route).unwrap();
        let next = Next {
            package: package.name().into(),
            entrypoint: Some("main.main".into()),
            variables: [("MODE".into(), Some("new".into()))].into(),
            timeout: Some(9),
            secrets: Some(vec!["db".into()]),
            route: route.as_ref().map(|route| route.next.id.clone()),
            is_automatic: true,
            ..Next::default()
        };
        Change { function, package, next, route }
    }

    /// It takes no lock, like a user with a kubeconfig.
    async fn stage(&self, name: &str) {
        let change = self.change(package(name, true)).await;
        self.rollout.stage(&change).await.unwrap();
        settle().await;
    }

    async fn apply(&self, name: &str) -> Result<()> {
        let _lock = self.rollout.locks.function(NAMESPACE, "cart").await.unwrap();
        let change = self.change(package(name, false)).await;
        self.rollout.apply(&self.tenant(), &change).await
    }

    async fn end_build(&self, name: &str, status: BuildStatus) {
        let mut package: Package = self.get(name).await.unwrap();
        package.spec.deployment = (status == BuildStatus::Succeeded).then(|| Archive::stored("built"));
        package.set_status(status, None, jiff::Timestamp::now());
        self.store.replace(&package).await.unwrap();
        settle().await;
    }

    async fn visible(&self) -> Visible {
        let function = self.function().await;
        let trigger = self.get::<HTTPTrigger>(ROUTE).await.filter(|trigger| !starter::is_placeholder(trigger));
        Visible {
            package: function.spec.package_name().into(),
            timeout: function.spec.timeout().as_secs(),
            secrets: function.spec.secret_names().map(Into::into).collect(),
            variables: function.env().unwrap().len(),
            path: trigger.map(|trigger| trigger.spec.path().into()),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_deploy_takes_effect_whole_once_it_is_built_and_has_loaded() {
    let console = Console::start().await;
    console.stage("new").await;
    assert_eq!(console.visible().await, as_before());
    assert_eq!(console.trials_begun(), 0);

    console.have_trials(Trials::Hang);
    console.end_build("new", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_before());

    console.have_trials(Trials::Load);
    settle().await;
    assert_eq!(console.visible().await, as_deployed("new"));
    assert_eq!(console.next().await, None);
    assert!(!console.has_staged_route().await);
    let tried = console.runner.tried.lock().clone();
    assert_eq!(tried.len(), 1);
    assert_eq!(tried[0].spec, console.function().await.spec);
}

#[tokio::test(start_paused = true)]
async fn a_failed_build_changes_nothing_and_opens_no_secret() {
    let console = Console::start().await;
    console.stage("new").await;
    assert!(staged_function(&console.rollout.catalog, &console.function().await).is_some());

    console.end_build("new", BuildStatus::Failed).await;
    assert_eq!(console.visible().await, as_before());
    assert_eq!(console.trials_begun(), 0);
    assert!(!console.has_staged_route().await);
    assert!(staged_function(&console.rollout.catalog, &console.function().await).is_none());
}

#[tokio::test(start_paused = true)]
async fn code_that_does_not_load_changes_nothing_and_is_tried_once() {
    let console = Console::start().await;
    console.have_trials(Trials::FailToLoad);
    console.stage("new").await;
    console.end_build("new", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_before());
    assert_eq!(console.next().await.unwrap().error.unwrap(), "cart has a typo");
    assert_eq!(console.trials_begun(), 1);
    assert!(!console.has_staged_route().await);
}

#[tokio::test(start_paused = true)]
async fn a_trial_that_finds_no_cell_is_held_again() {
    let console = Console::start().await;
    console.have_trials(Trials::FindNoCell);
    console.stage("new").await;
    console.end_build("new", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_before());

    console.have_trials(Trials::Load);
    settle().await;
    assert_eq!(console.visible().await, as_deployed("new"));
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_is_overtaken_during_its_build_has_no_effect() {
    let console = Console::start().await;
    console.stage("first").await;
    console.stage("second").await;
    console.end_build("first", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_before());

    console.end_build("second", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_deployed("second"));
}

#[tokio::test(start_paused = true)]
async fn nor_has_one_that_is_overtaken_during_its_trial() {
    let console = Console::start().await;
    console.have_trials(Trials::Hang);
    console.stage("first").await;
    console.end_build("first", BuildStatus::Succeeded).await;
    console.stage("second").await;
    console.have_trials(Trials::Load);
    settle().await;
    assert_eq!(console.visible().await, as_before());

    console.end_build("second", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_deployed("second"));
}

#[tokio::test(start_paused = true)]
async fn a_restarted_console_completes_a_deploy_that_was_on_trial() {
    let console = Console::start().await;
    console.have_trials(Trials::Hang);
    console.stage("new").await;
    console.end_build("new", BuildStatus::Succeeded).await;

    let console = console.restarted().await;
    settle().await;
    assert_eq!(console.visible().await, as_deployed("new"));
}

#[tokio::test(start_paused = true)]
async fn a_switch_that_breaks_off_before_the_route_is_finished_without_another_trial() {
    let console = Console::start().await;
    console.stage("new").await;
    console.objects.break_writes_of(Some(HTTPTrigger::kind()));
    console.end_build("new", BuildStatus::Succeeded).await;
    assert!(console.next().await.unwrap().is_switched);

    let console = console.restarted().await;
    settle().await;
    assert_eq!(console.visible().await, as_deployed("new"));
    assert_eq!(console.next().await, None);
    assert_eq!(console.trials_begun(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_deploy_waits_while_its_tenant_is_suspended() {
    let console = Console::start().await;
    console.stage("new").await;
    console.change_tenant(|tenant| tenant.is_suspended = true);
    console.end_build("new", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_before());
    assert_eq!(console.trials_begun(), 0);

    console.change_tenant(|tenant| tenant.is_suspended = false);
    settle().await;
    assert_eq!(console.visible().await, as_deployed("new"));
}

#[tokio::test(start_paused = true)]
async fn a_deletion_ends_the_trial_and_frees_the_name() {
    let console = Console::start().await;
    console.have_trials(Trials::Hang);
    console.stage("new").await;
    console.end_build("new", BuildStatus::Succeeded).await;
    assert!(console.rollout.locks.function_if_free(NAMESPACE, "cart").await.is_none());

    console.delete::<Function>("cart").await;
    settle().await;
    assert!(console.rollout.locks.function_if_free(NAMESPACE, "cart").await.is_some());
    console.have_trials(Trials::Load);
    settle().await;
    assert_eq!(console.get::<Function>("cart").await, None);
    assert_eq!(console.get::<HTTPTrigger>(ROUTE).await.unwrap().spec.path(), "/cart");
}

#[tokio::test(start_paused = true)]
async fn code_that_needs_no_build_is_tried_at_once_and_if_refused_leaves_the_staged_deploy() {
    let console = Console::start().await;
    console.stage("slow").await;
    let staged = console.next().await;
    console.have_trials(Trials::FailToLoad);
    assert!(matches!(console.apply("bad").await, Err(DeployError::Rejected(_))));
    settle().await;
    assert_eq!(console.visible().await, as_before());
    assert_eq!(console.next().await, staged);
    assert!(console.has_staged_route().await);

    console.have_trials(Trials::Load);
    console.apply("good").await.unwrap();
    assert_eq!(console.visible().await, as_deployed("good"));
    console.end_build("slow", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_deployed("good"));
}

#[tokio::test(start_paused = true)]
async fn a_first_route_answers_nothing_until_its_deploy_takes_effect() {
    let console = Console::start().await;
    console.delete::<HTTPTrigger>(ROUTE).await;
    console.stage("new").await;
    assert_eq!(console.get::<HTTPTrigger>(ROUTE).await.unwrap().spec.all_methods().count(), 0);

    console.end_build("new", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_deployed("new"));
    assert!(console.get::<HTTPTrigger>(ROUTE).await.unwrap().spec.all_methods().eq(["GET"]));
}

#[tokio::test(start_paused = true)]
async fn the_placeholder_of_a_failed_deploy_is_deleted_only_in_a_dedicated_namespace() {
    let console = Console::start().await;
    console.delete::<HTTPTrigger>(ROUTE).await;
    console.stage("first").await;
    console.end_build("first", BuildStatus::Failed).await;
    assert!(starter::is_placeholder(&console.get(ROUTE).await.unwrap()));

    console.change_tenant(|tenant| tenant.labels = [(labels::MANAGED_BY.into(), labels::CONSOLE.into())].into());
    console.stage("second").await;
    console.end_build("second", BuildStatus::Failed).await;
    assert_eq!(console.get::<HTTPTrigger>(ROUTE).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_route_that_is_taken_during_the_build_fails_the_whole_deploy() {
    let console = Console::start().await;
    console.stage("new").await;
    console.store.create(&starter::trigger(NAMESPACE, "other", "/new".into())).await.unwrap();
    console.end_build("new", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_before());
    assert!(console.next().await.unwrap().error.unwrap().contains("has this route"));

    let foreign = FOREIGN_PATH.trim_start_matches('/');
    console.stage(foreign).await;
    console.end_build(foreign, BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_before());
    assert!(console.next().await.unwrap().error.unwrap().contains("another namespace"));
}

#[tokio::test(start_paused = true)]
async fn an_annotation_on_the_function_alone_changes_no_route() {
    let console = Console::start().await;
    let before = console.get::<HTTPTrigger>(ROUTE).await;
    let mut function = console.function().await;
    function.annotate(
        annotations::NEXT,
        r#"{"package": "old", "timeout": 9, "automatic": true, "route": "any", "path": "/mine"}"#,
    );
    console.store.replace(&function).await.unwrap();
    settle().await;
    assert_eq!(console.get::<HTTPTrigger>(ROUTE).await, before);
    assert_eq!(console.visible().await, as_before());
    assert_eq!(console.next().await.unwrap().error.unwrap(), RouteError::Withdrawn.to_string());
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_is_not_marked_automatic_goes_live_only_in_a_dedicated_namespace() {
    let console = Console::start().await;
    console.store.create(&package("new", true)).await.unwrap();
    let mut function = console.function().await;
    function
        .annotate(annotations::NEXT, r#"{"package":"new","entrypoint":"app.run","variables":{"A":"b"},"error":null}"#);
    console.store.replace(&function).await.unwrap();
    console.end_build("new", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, as_before());
    assert_eq!(console.trials_begun(), 0);

    console.change_tenant(|tenant| tenant.labels = [(labels::MANAGED_BY.into(), labels::CONSOLE.into())].into());
    console.end_build("new", BuildStatus::Running).await;
    console.end_build("new", BuildStatus::Succeeded).await;
    assert_eq!(console.visible().await, Visible { package: "new".into(), variables: 1, ..as_before() });
    assert_eq!(console.function().await.spec.entrypoint(), Some("app.run"));
}

#[tokio::test(start_paused = true)]
async fn a_switch_whose_route_is_taken_after_it_broke_off_says_that_the_code_is_live() {
    let console = Console::start().await;
    console.stage("new").await;
    console.objects.break_writes_of(Some(HTTPTrigger::kind()));
    console.end_build("new", BuildStatus::Succeeded).await;
    console.objects.break_writes_of(None);
    console.store.create(&starter::trigger(NAMESPACE, "other", "/new".into())).await.unwrap();
    settle().await;
    assert_eq!(console.visible().await, Visible { path: Some("/cart".into()), ..as_deployed("new") });
    assert!(console.next().await.unwrap().error.unwrap().starts_with("its code was changed, but not its route"));
}

#[tokio::test(start_paused = true)]
async fn a_deployment_on_an_image_can_be_mended_while_its_pods_do_not_start() {
    let console = Console::start().await;
    let spec = serde_json::json!({ "version": 3, "runtime": { "image": "example.com/own" } });
    let image = Environment::new(NAMESPACE, &environment().name, serde_json::from_value(spec).unwrap());
    console.store.create(&image).await.unwrap();
    let mut function = serde_json::json!(console.function().await);
    function["spec"]["InvokeStrategy"]["ExecutionStrategy"]["ExecutorType"] = "newdeploy".into();
    console.store.replace(&serde_json::from_value::<Function>(function).unwrap()).await.unwrap();
    settle().await;

    console.have_trials(Trials::FindNoCell);
    console.apply("good").await.unwrap();
    assert_eq!(console.visible().await, as_deployed("good"));
}
