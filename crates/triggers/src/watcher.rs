//! Watch triggers: one call for each change to the objects of a kind, in order.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request};
use meitner_resources::admission::Admissible;
use meitner_resources::{Kind, KubernetesWatchTrigger};
use meitner_router::{FromTrigger, GivenUp};
use meitner_store::{Observation, Selection};
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use tokio::sync::mpsc;

use crate::tasks::TriggerTask;
use crate::worker::{Failures, Interrupted, Worker};

/// While this many wait, the watch is not read on.
const QUEUED_EVENTS: usize = 32;
/// A watch that has given no error for this long works, even if nothing has changed.
const WORKS_AFTER: Duration = Duration::from_secs(30);

pub fn needs_task(trigger: &KubernetesWatchTrigger) -> bool {
    trigger.check().is_ok()
}

pub async fn run(task: TriggerTask<KubernetesWatchTrigger>) {
    task.for_each_spec(|trigger| &trigger.spec, watch).await;
}

async fn watch(worker: Arc<Worker<KubernetesWatchTrigger>>) {
    let spec = &worker.trigger.spec;
    // A trigger with a kind that cannot be watched gets no task.
    let Some(kind) = spec.watched() else { return };
    let observer = match worker.dependencies().store.observer() {
        Ok(observer) => observer,
        Err(error) => {
            worker.fail("Unsupported", error);
            return worker.ending.cancelled().await;
        }
    };
    let labels = spec.labelselector.clone().unwrap_or_default();
    let changes = observer.observe(Selection { kind, namespace: worker.tenant.name.clone(), labels });

    let (queue, queued) = mpsc::channel(QUEUED_EVENTS);
    let reading = worker.unless_ending(read(&worker, changes, &queue));
    let _ = tokio::join!(reading, deliver_all(&worker, kind, queued));
}

async fn read(
    worker: &Worker<KubernetesWatchTrigger>,
    mut changes: impl Stream<Item = Result<Observation, impl Display>> + Unpin,
    queue: &mpsc::Sender<Observation>,
) -> Result<(), Interrupted> {
    let mut failures = Failures::default();
    loop {
        let change = match tokio::time::timeout(WORKS_AFTER, changes.next()).await {
            Ok(Some(change)) => change,
            Ok(None) => return Ok(()),
            Err(_) => {
                worker.recover();
                continue;
            }
        };
        match change {
            Ok(change) => {
                failures.reset();
                worker.recover();
                queue.send(change).await.map_err(|_| Interrupted)?;
            }
            Err(error) => {
                // Watches break now and then, and a new tenant's rights lag.
                if failures.count() >= 6 {
                    worker.fail("WatchBroken", error);
                }
                worker.back_off(&mut failures).await?;
            }
        }
    }
}

async fn deliver_all(
    worker: &Worker<KubernetesWatchTrigger>,
    kind: Kind,
    mut queued: mpsc::Receiver<Observation>,
) -> Result<(), Interrupted> {
    let function = &worker.trigger.spec.functionref;
    while let Some(change) = worker.unless_ending(queued.recv()).await? {
        let subject = format!("{} {} {}", change.verb, kind.name, change.name);
        let request = match request(kind, &change) {
            Ok(request) => request,
            Err(error) => {
                worker.warn("CallFailed", format_args!("{subject}: the object cannot be read: {error}"));
                continue;
            }
        };
        let (status, problem) = match worker.deliver(function, &request, 0).await? {
            Ok(reply) if reply.status().as_u16() < 400 => continue,
            Ok(reply) => (Some(reply.status().as_u16()), format!("the function answered {}", reply.status())),
            Err(failure) => (None, failure.message),
        };
        let reason = format!("{subject}: {problem}");
        worker.warn("CallFailed", &reason);
        worker.keep_dead_letter(function, &request, None, GivenUp { attempts: 1, status, reason }).await?;
    }
    Ok(())
}

fn request(kind: Kind, change: &Observation) -> serde_json::Result<Request<Bytes>> {
    let mut object: serde_json::Map<_, _> = serde_json::from_str(&change.object.0)?;
    // Fission leaves these out.
    object.retain(|field, _| field != "kind" && field != "apiVersion");
    let mut body = Vec::new();
    object.serialize(&mut serde_json::Serializer::with_formatter(&mut body, PrettyFormatter::with_indent(b"    ")))?;
    body.push(b'\n');

    let mut request = Request::new(body.into());
    *request.method_mut() = Method::POST;
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let types =
        vec![("x-kubernetes-event-type", change.verb.as_str().into()), ("x-kubernetes-object-type", kind.name.into())];
    request.extensions_mut().insert(FromTrigger(types));
    Ok(request)
}
