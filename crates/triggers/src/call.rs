//! A trigger's call, through the router of this process.

use std::time::Duration;

use axum::body::Body;
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use http::{Request, Response};
use meitner_resources::{FunctionReference, Object};
use meitner_router::{Delivery, GivenUp, Router};
use meitner_telemetry::RequestId;
use meitner_tenancy::Tenant;
use meitner_wire::{Failure, FailureKind};

use crate::worker::{Failures, Interrupted, Worker};

/// How long the router may be behind in seeing a tenant.
const TENANT_WAIT: Duration = Duration::from_millis(500);

/// A function's answer, with its body unless that was too long to keep.
pub type Reply = Response<Option<Bytes>>;

/// Returns when the answer has ended. A body of up to `keep_bytes` is kept.
pub async fn call(
    router: &Router,
    tenant: &Tenant,
    function: &FunctionReference,
    request: Request<Bytes>,
    keep_bytes: usize,
) -> Result<Reply, Failure> {
    let served = tokio::time::timeout(TENANT_WAIT, router.table.serves(&tenant.name, &tenant.uid)).await;
    served.map_err(|_| FailureKind::Unavailable.because("the tenant is not being served"))?;
    let name = &function.name;
    let target = router.table.target(&tenant.name, name);
    let target = target.ok_or_else(|| FailureKind::Load.because(format!("there is no function {name:?}")))?;

    let pin = function.pin();
    let url = request.uri().clone();
    let delivery = Delivery { target: &target, route: "".into(), path: url.path(), pin: pin.as_ref() };
    let response = RequestId::random().scope(router.call(delivery, request.map(Body::from))).await?;
    let (head, body) = response.into_parts();
    Ok(Response::from_parts(head, read_to_end(body, keep_bytes).await?))
}

/// Gives the body, unless it has more than `keep_bytes`.
async fn read_to_end(body: Body, keep_bytes: usize) -> Result<Option<Bytes>, Failure> {
    let mut chunks = body.into_data_stream();
    let mut kept = Some(BytesMut::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| FailureKind::Crash.because(error))?;
        match &mut kept {
            Some(bytes) if bytes.len() + chunk.len() <= keep_bytes => bytes.extend_from_slice(&chunk),
            _ => kept = None,
        }
    }
    Ok(kept.map(BytesMut::freeze))
}

fn is_before_the_code(kind: FailureKind) -> bool {
    matches!(kind, FailureKind::Unavailable | FailureKind::Overloaded | FailureKind::Load | FailureKind::Suspended)
}

impl<T: Object> Worker<T> {
    /// Calls until the request has reached the function's code.
    pub async fn deliver(
        &self,
        function: &FunctionReference,
        request: &Request<Bytes>,
        keep_bytes: usize,
    ) -> Result<Result<Reply, Failure>, Interrupted> {
        let mut failures = Failures::default();
        loop {
            let attempt = call(&self.dependencies().router, &self.tenant, function, request.clone(), keep_bytes);
            let message = match self.unless_outdated(attempt).await? {
                Err(failure) if is_before_the_code(failure.kind) => failure.message,
                outcome => return Ok(outcome),
            };
            // A first miss is usual: a function that is written along with its trigger, say.
            if failures.count() >= 3 {
                self.warn("Waiting", format_args!("function {} cannot be called: {message}", function.name));
            }
            self.back_off(&mut failures).await?;
        }
    }

    /// Puts a call among the tenant's dead letters. It waits for as long as they are unreachable, or have no room.
    pub async fn keep_dead_letter(
        &self,
        function: &FunctionReference,
        request: &Request<Bytes>,
        key: Option<String>,
        failure: GivenUp,
    ) -> Result<(), Interrupted> {
        let router = &self.dependencies().router;
        let mut failures = Failures::default();
        loop {
            let attempt = router.keep_dead_letter((&self.tenant.name, function), request, key.clone(), failure.clone());
            let Err(refusal) = self.unless_outdated(attempt).await? else { return Ok(()) };
            self.warn("Waiting", format_args!("a failed call cannot be kept as a dead letter: {}", refusal.message));
            self.back_off(&mut failures).await?;
        }
    }
}
