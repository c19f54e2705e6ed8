use std::time::Duration;

use meitner_resources::{FunctionSpec, StateConfig};

use super::*;

const TENANT: (&str, &str) = ("shop", "uid");

#[derive(Default)]
struct World {
    now: Mutex<Timestamp>,
    functions: Mutex<Vec<Arc<Function>>>,
    log: Mutex<Vec<String>>,
}

#[async_trait]
impl Tenants for World {
    fn quota_bytes(&self, _: &str) -> u64 {
        1000
    }

    fn function(&self, namespace: &str, name: &str) -> Option<Arc<Function>> {
        self.functions(namespace).into_iter().find(|function| function.name() == name)
    }

    fn functions(&self, _: &str) -> Vec<Arc<Function>> {
        self.functions.lock().clone()
    }

    async fn settle_tenant(&self, _: &str) -> Result<()> {
        Ok(())
    }

    async fn settle(&self, _: &Function) -> Result<()> {
        Ok(())
    }

    fn log(&self, _: &Function, message: &str) {
        self.log.lock().push(message.into());
    }

    fn earliest_now(&self) -> Timestamp {
        *self.now.lock()
    }
}

struct Bench {
    state: State,
    world: Arc<World>,
    _folder: tempfile::TempDir,
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let world = Arc::<World>::default();
        let clock = world.clone();
        let ledger = Ledger::sqlite(&folder.path().join("ledger.db")).unwrap().with_clock(move || clock.earliest_now());
        Self { state: State::new(ledger.into(), world.clone()), world, _folder: folder }
    }

    async fn keys(&self, name: &str) -> Keys {
        self.state.open(TENANT, name, KeyLimits::default()).await.unwrap()
    }

    fn pass(&self, seconds: u64) {
        *self.world.now.lock() += Duration::from_secs(seconds);
    }

    /// Each is a name, a UID, and the keyspace that it names.
    fn deploy(&self, functions: &[(&str, &str, Option<&str>)]) {
        let function = |&(name, uid, keyspace): &(&str, &str, Option<&str>)| {
            let state = keyspace.map(|name| StateConfig { keyspace: Some(name.into()), ..Default::default() }.into());
            let mut function = Function::new(TENANT.0, name, FunctionSpec { state, ..Default::default() });
            function.metadata.uid = Some(uid.into());
            Arc::new(function)
        };
        *self.world.functions.lock() = functions.iter().map(function).collect();
    }
}

fn set(key: &str, value: &str) -> Operation {
    Operation::new(key, Action::Set { value: value.into(), ttl: None })
}

fn set_for(key: &str, value: &str, seconds: u64) -> Operation {
    Operation::new(key, Action::Set { value: value.into(), ttl: Some(Duration::from_secs(seconds)) })
}

fn add(key: &str, by: i64) -> Operation {
    Operation::new(key, Action::Increment { by, ttl: Some(Duration::from_secs(10)) })
}

async fn text(keys: &Keys, key: &str) -> Option<String> {
    keys.get(key).await.unwrap().map(|entry| String::from_utf8(entry.value).unwrap())
}

#[tokio::test]
async fn a_key_that_comes_back_has_none_of_its_earlier_versions() {
    let bench = Bench::new();
    let keys = bench.keys("a").await;
    assert_eq!(keys.perform(set("k", "1")).await.unwrap().version, 1);
    keys.perform(Operation::new("k", Action::Delete)).await.unwrap();
    assert_eq!(keys.perform(set_for("k", "2", 5)).await.unwrap().version, 2);
    bench.pass(5);
    bench.state.expire(bench.world.earliest_now()).await.unwrap();
    bench.deploy(&[("a", "1", None)]);
    assert_eq!(keys.perform(Operation { if_version: Some(0), ..set("k", "3") }).await.unwrap().version, 3);
}

#[tokio::test]
async fn a_transaction_that_fails_changes_nothing_and_spares_those_in_the_same_write() {
    let bench = Bench::new();
    let keys = bench.keys("a").await;
    let stale = vec![set("x", "lost"), Operation { if_version: Some(9), ..set("y", "lost") }];
    let (first, second, third) = tokio::join!(
        keys.perform(set("y", "kept")),
        keys.transact(stale),
        keys.transact(vec![add("n", 2), add("n", 3)])
    );
    first.unwrap();
    assert_eq!(second, Err(StateError::VersionConflict { key: "y".into(), expected: 9, found: 1 }));
    assert_eq!(third.unwrap()[1], Outcome { version: 2, value: Some("5".into()) });
    assert_eq!((text(&keys, "x").await, text(&keys, "y").await), (None, Some("kept".into())));
}

#[tokio::test]
async fn a_counter_keeps_its_first_expiry_and_takes_only_numbers() {
    let bench = Bench::new();
    let keys = bench.keys("a").await;
    for expected in ["1", "2", "1"] {
        assert_eq!(keys.perform(add("n", 1)).await.unwrap().value.unwrap(), expected.as_bytes());
        bench.pass(6);
    }
    for wrong in ["1.5", "\"1\"", "", &i64::MAX.to_string(), &"0".repeat(100)] {
        keys.perform(set("n", wrong)).await.unwrap();
        assert_eq!(keys.perform(add("n", 1)).await, Err(StateError::NotANumber("n".into())), "{wrong}");
    }
}

#[tokio::test]
async fn only_live_keys_count_towards_the_limits() {
    let bench = Bench::new();
    let keys = bench.state.open(TENANT, "a", KeyLimits { max_keys: 2, ..Default::default() }).await.unwrap();
    keys.transact(vec![set_for("1", &"x".repeat(700), 5), set("2", "")]).await.unwrap();
    assert_eq!(keys.perform(set("3", "")).await, Err(StateError::TooManyKeys(2)));
    let other = bench.keys("b").await;
    assert_eq!(other.perform(set("big", &"x".repeat(700))).await, Err(StateError::OverQuota(1000)));
    keys.transact(vec![set("3", ""), Operation::new("2", Action::Delete)]).await.unwrap();

    bench.pass(5);
    other.perform(set("big", &"x".repeat(700))).await.unwrap();
    keys.perform(set("4", "")).await.unwrap();
    assert_eq!(bench.state.ledger.state_bytes(TENANT.1).await.unwrap(), 65 + 65 + 767);
}

#[tokio::test]
async fn a_list_goes_by_bytes_and_ends_without_a_cursor() {
    let bench = Bench::new();
    let keys = bench.keys("a").await;
    let all = ["a", "a\0", "a%", "aB", "a_", "ab", "aé", "b"];
    keys.transact(all.map(|key| set(key, "")).into()).await.unwrap();
    let mut listed = Vec::new();
    let mut cursor = Some(String::new());
    while let Some(from) = cursor {
        let page = keys.list("a", Some(&from), 1).await.unwrap();
        listed.push(page.keys[0].key.clone());
        cursor = page.cursor;
    }
    assert_eq!(listed, all[..7]);
}

#[tokio::test]
async fn a_namesake_starts_empty_unless_some_function_names_the_keyspace() {
    let bench = Bench::new();
    bench.deploy(&[("a", "1", None)]);
    bench.keys("a").await.perform(set("k", "first")).await.unwrap();
    bench.deploy(&[("a", "2", None), ("b", "3", Some("a"))]);
    assert_eq!(text(&bench.keys("a").await, "k").await.unwrap(), "first");

    bench.deploy(&[("a", "4", None)]);
    assert_eq!(text(&bench.keys("a").await, "k").await, None);
    let aside = bench.state.keyspaces(TENANT).await.unwrap().pop().unwrap().name;
    assert_eq!(text(&bench.keys(&aside).await, "k").await.unwrap(), "first");
    assert!(bench.world.log.lock()[0].ends_with(&aside));
}
