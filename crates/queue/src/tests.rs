//! The queue on a real ledger, with fake functions and a paused clock.

use std::collections::VecDeque;

use async_trait::async_trait;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use meitner_ledger::invocations::Invocation;
use meitner_resources::{Function, FunctionSpec, InvocationConfig, MessageQueueTrigger, Namespace, named};
use meitner_router::QueuedCall;
use meitner_tenancy::{Source, Tenant};
use serde_json::json;
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

use super::*;
use crate::worker::CALLS_AT_ONCE;

const MINUTE: Duration = Duration::from_secs(60);
const MAX_CALLS: u64 = 100;

enum Answer {
    Status(u16),
    Fail(FailureKind),
    Hang,
    Panic,
}

/// Every tenant has one function, which gives the answers that it is told to, and then 200.
struct Fake {
    started: Instant,
    policy: Mutex<InvocationConfig>,
    is_suspended: Mutex<bool>,
    answers: Mutex<HashMap<String, VecDeque<Answer>>>,
    /// The second at which each call came, and the number of its attempt.
    calls: Mutex<Vec<(u64, u32)>>,
}

#[async_trait]
impl Functions for Fake {
    fn tenant(&self, namespace: &str) -> Option<Arc<Tenant>> {
        let mut tenant = Tenant::of(&Namespace { metadata: named("", namespace), ..Default::default() }, Source::Env);
        tenant.uid = namespace.into();
        tenant.is_suspended = *self.is_suspended.lock();
        Some(tenant.into())
    }

    fn function(&self, namespace: &str, name: &str) -> Option<Arc<Function>> {
        let spec = FunctionSpec { invocation: Some(self.policy.lock().clone().into()), ..Default::default() };
        Some(Function::new(namespace, name, spec).into())
    }

    fn queue_triggers(&self, _: &str) -> Vec<Arc<MessageQueueTrigger>> {
        Vec::new()
    }

    fn log(&self, _: &Function, _: &str, _: &str) {}

    async fn call(&self, call: QueuedCall, attempt: u32) -> Result<Response, Failure> {
        self.calls.lock().push((self.started.elapsed().as_secs(), attempt));
        let answer = self.answers.lock().entry(call.namespace).or_default().pop_front();
        match answer.unwrap_or(Answer::Status(200)) {
            Answer::Status(status) => Ok(StatusCode::from_u16(status).unwrap().into_response()),
            Answer::Fail(kind) => Err(kind.because("it was told to")),
            Answer::Hang => std::future::pending().await,
            Answer::Panic => panic!("a bug"),
        }
    }
}

struct Fixture {
    functions: Arc<Fake>,
    ledger: Arc<Ledger>,
    queue: Arc<Queue>,
    _folder: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let started = Instant::now();
        let clock = move || Timestamp::UNIX_EPOCH + started.elapsed();
        let ledger = Arc::new(Ledger::sqlite(&folder.path().join("db")).unwrap().with_clock(clock));
        let functions = Arc::new(Fake {
            started,
            policy: Mutex::default(),
            is_suspended: Mutex::default(),
            answers: Mutex::default(),
            calls: Mutex::default(),
        });
        let queue = Queue::start(ledger.clone(), Arc::default(), functions.clone(), Box::new(clock), MAX_CALLS);
        Self { functions, ledger, queue, _folder: folder }
    }

    fn with_policy(self, config: serde_json::Value) -> Self {
        *self.functions.policy.lock() = serde_json::from_value(config).unwrap();
        self
    }

    fn answering(self, answers: impl IntoIterator<Item = Answer>) -> Self {
        self.functions.answers.lock().insert("ada".into(), answers.into_iter().collect());
        self
    }

    async fn accept(&self, tenant: &str, id: &str, dedup_key: Option<&str>) -> Result<String, Failure> {
        let request =
            json!({ "method": "POST", "url": "/", "path": "/", "body": "", "route": "/", "headers": [], "params": [] });
        let call =
            json!({ "id": id, "namespace": tenant, "function": "f", "dedup_key": dedup_key, "request": request });
        self.queue.accept(serde_json::from_value(call).unwrap()).await
    }

    /// Queues one call, and tells what has become of it a minute later.
    async fn run_one(&self) -> Invocation {
        self.accept("ada", "one", None).await.unwrap();
        sleep(MINUTE).await;
        self.invocation("ada", "one").await
    }

    async fn invocation(&self, tenant: &str, id: &str) -> Invocation {
        self.ledger.invocation(tenant, id).await.unwrap().unwrap()
    }

    fn calls(&self) -> Vec<(u64, u32)> {
        self.functions.calls.lock().clone()
    }
}

#[tokio::test(start_paused = true)]
async fn calls_that_arrive_together_are_each_stored_when_answered_and_keep_to_the_limit() {
    let fixture = Fixture::new().answering((0..MAX_CALLS).map(|_| Answer::Hang));
    let accept = async |number: u64| {
        let id = fixture.accept("ada", &number.to_string(), None).await.ok()?;
        Some(fixture.invocation("ada", &id).await.id == number.to_string())
    };
    let mut outcomes = futures::future::join_all((0..MAX_CALLS / 2).map(accept)).await;
    outcomes.extend(futures::future::join_all((MAX_CALLS..2 * MAX_CALLS).map(accept)).await);
    assert_eq!(outcomes.into_iter().flatten().collect::<Vec<_>>(), [true; MAX_CALLS as usize]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_fails_is_tried_again_after_pauses_that_double() {
    let fixture = Fixture::new().answering([Answer::Status(500), Answer::Fail(FailureKind::Crash)]);
    let invocation = fixture.run_one().await;
    assert_eq!(invocation.state, State::Succeeded);
    assert_eq!(fixture.calls(), [(0, 1), (1, 2), (3, 3)]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_uses_up_its_attempts_is_a_dead_letter_until_it_is_redriven() {
    let fixture = Fixture::new().answering([503, 408, 429].map(Answer::Status));
    let invocation = fixture.run_one().await;
    assert_eq!(invocation.reason.as_deref(), Some("exhausted"));
    assert_eq!(invocation.attempts, 3);

    assert_eq!(fixture.queue.redrive(Owner::new("ada", "ada"), &Selection::default()).await.unwrap(), 1);
    sleep(Duration::from_millis(1)).await;
    assert_eq!(fixture.calls().last(), Some(&(60, 1)));
    assert_eq!(fixture.invocation("ada", "one").await.state, State::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_its_function_refuses_is_not_tried_again() {
    let fixture = Fixture::new().answering([Answer::Status(404)]);
    assert_eq!(fixture.run_one().await.reason.as_deref(), Some("refused"));
    assert_eq!(fixture.calls(), [(0, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_does_not_reach_its_function_uses_up_no_attempt() {
    let unreached = [FailureKind::Unavailable, FailureKind::Overloaded, FailureKind::Suspended];
    let fixture = Fixture::new().answering(unreached.map(Answer::Fail));
    assert_eq!(fixture.run_one().await.state, State::Succeeded);
    assert_eq!(fixture.calls(), [(0, 1), (1, 1), (2, 1), (3, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_call_expires_as_soon_as_its_next_attempt_would_be_too_late() {
    let fixture = Fixture::new()
        .with_policy(json!({ "maxAge": "25s", "retry": { "backoffBase": "10s" } }))
        .answering([500, 500].map(Answer::Status));
    let invocation = fixture.run_one().await;
    assert_eq!(invocation.reason.as_deref(), Some("expired"));
    assert_eq!(invocation.ended_at.unwrap().as_second(), 10);
    assert_eq!(fixture.calls(), [(0, 1), (10, 2)]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_takes_only_its_own_tenants_slots_and_room() {
    let fixture = Fixture::new().answering((0..MAX_CALLS).map(|_| Answer::Hang));
    for number in 0..MAX_CALLS {
        fixture.accept("ada", &number.to_string(), None).await.unwrap();
    }
    assert_eq!(fixture.accept("ada", "more", None).await.unwrap_err().kind, FailureKind::Overloaded);
    sleep(MINUTE).await;
    assert_eq!(fixture.calls().len(), CALLS_AT_ONCE);

    fixture.accept("bob", "other", None).await.unwrap();
    sleep(Duration::from_millis(1)).await;
    assert_eq!(fixture.invocation("bob", "other").await.state, State::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_repeats_a_key_gets_the_first_ones_id_and_does_not_run() {
    let fixture = Fixture::new();
    assert_eq!(fixture.accept("ada", "first", Some("key")).await.unwrap(), "first");
    assert_eq!(fixture.accept("ada", "second", Some("key")).await.unwrap(), "first");
    sleep(MINUTE).await;
    assert_eq!(fixture.calls(), [(0, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_suspended_tenants_calls_wait_until_it_is_resumed() {
    let fixture = Fixture::new();
    *fixture.functions.is_suspended.lock() = true;
    assert_eq!(fixture.run_one().await.state, State::Queued);
    assert_eq!(fixture.calls(), []);

    *fixture.functions.is_suspended.lock() = false;
    sleep(2 * SCAN_INTERVAL).await;
    assert_eq!(fixture.invocation("ada", "one").await.state, State::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_attempt_was_broken_off_runs_again() {
    let fixture = Fixture::new().answering([Answer::Panic]);
    assert_eq!(fixture.run_one().await.state, State::Succeeded);
    assert_eq!(fixture.calls().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn draining_waits_for_the_calls_that_run() {
    let fixture = Fixture::new().answering([Answer::Hang]);
    assert_eq!(fixture.run_one().await.state, State::Running);
    assert!(tokio::time::timeout(MINUTE, fixture.queue.drain()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn draining_leaves_the_calls_that_wait_in_the_ledger() {
    let fixture = Fixture::new().answering([Answer::Status(500)]);
    fixture.accept("ada", "one", None).await.unwrap();
    sleep(Duration::from_millis(1)).await;
    fixture.queue.drain().await;
    sleep(MINUTE).await;
    assert_eq!(fixture.calls(), [(0, 1)]);
    assert_eq!(fixture.invocation("ada", "one").await.state, State::Queued);
}
