//! Watch triggers: one call for each change to the objects of a kind, in order.

use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request};
use meitner_resources::admission::Admissible;
use meitner_resources::{Kind, KubernetesWatchTrigger};
use meitner_router::FromTrigger;
use meitner_router::GivenUp;
use meitner_store::{Observation, Selection};
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use tokio::sync::mpsc;

use crate::shift::Shift;
use crate::tasks::Duty;

/// While this many wait, the watch is not read on.
const QUEUED_EVENTS: usize = 32;

pub fn is_due(trigger: &KubernetesWatchTrigger) -> bool {
    trigger.check().is_ok()
}

pub async fn run(duty: Duty<KubernetesWatchTrigger>) {
    duty.in_shifts(|trigger| &trigger.spec, watch).await;
}

async fn watch(shift: Arc<Shift<KubernetesWatchTrigger>>) -> Option<()> {
    let spec = &shift.trigger.spec;
    let (kind, labels) = (spec.watched()?, spec.labelselector.clone().unwrap_or_default());
    let observer = shift.shared.means.store.observer().inspect_err(|error| shift.warn("Unsupported", error)).ok()?;
    let mut changes = observer.observe(Selection { kind, namespace: shift.tenant.name.clone(), labels });

    let (queue, mut queued) = mpsc::channel(QUEUED_EVENTS);
    let read = shift.ending.run_until_cancelled(async {
        let mut failures = 0;
        while let Some(change) = changes.next().await {
            match change {
                Ok(change) => {
                    failures = 0;
                    queue.send(change).await.ok()?;
                }
                Err(reason) => {
                    // Watches break now and then, and a new tenant's rights lag.
                    if failures >= 6 {
                        shift.warn("WatchBroken", reason);
                    }
                    shift.back_off(&mut failures).await?;
                }
            }
        }
        Some(())
    });
    let send = async {
        while let Some(change) = shift.ending.run_until_cancelled(queued.recv()).await? {
            let Ok(request) = request(kind, &change) else { continue };
            let (status, problem) = match shift.deliver(&spec.functionref, &request, 0).await? {
                Ok(reply) if reply.status().as_u16() < 400 => continue,
                Ok(reply) => (Some(reply.status().as_u16()), format!("the function answered {}", reply.status())),
                Err(failure) => (None, failure.message),
            };
            let reason = format!("{} {} {}: {problem}", change.verb, kind.name, change.name);
            shift.warn("CallFailed", &reason);
            shift.keep_dead_letter(&spec.functionref, &request, None, GivenUp { attempts: 1, status, reason }).await?;
        }
        Some(())
    };
    tokio::join!(read, send).1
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
