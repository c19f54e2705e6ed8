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

use crate::shift::Shift;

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
    let (pin, function) = (function.pin(), &function.name);
    let target = router.table.target(&tenant.name, function);
    let target = target.ok_or_else(|| FailureKind::Load.because(format!("there is no function {function:?}")))?;

    let url = request.uri().clone();
    let delivery = Delivery { target: &target, route: "".into(), path: url.path(), pin: pin.as_ref() };
    let (head, body) = RequestId::random().scope(router.call(delivery, request.map(Body::from))).await?.into_parts();
    let (mut pieces, mut kept) = (body.into_data_stream(), Some(BytesMut::new()));
    while let Some(piece) = pieces.next().await {
        let piece = piece.map_err(|error| FailureKind::Crash.because(error))?;
        kept = kept.filter(|kept| kept.len() + piece.len() <= keep_bytes);
        kept.iter_mut().for_each(|kept| kept.extend_from_slice(&piece));
    }
    Ok(Response::from_parts(head, kept.map(BytesMut::freeze)))
}

impl<T: Object> Shift<T> {
    /// Calls until the request has reached the function's code.
    pub async fn deliver(
        &self,
        function: &FunctionReference,
        request: &Request<Bytes>,
        keep_bytes: usize,
    ) -> Option<Result<Reply, Failure>> {
        let mut failures = 0;
        loop {
            let attempt = call(&self.shared.means.router, &self.tenant, function, request.clone(), keep_bytes);
            match self.outdated.run_until_cancelled(attempt).await? {
                Err(Failure {
                    kind:
                        FailureKind::Unavailable | FailureKind::Overloaded | FailureKind::Load | FailureKind::Suspended,
                    message,
                }) => {
                    // A first miss is usual: a function that is written along with its trigger, say.
                    if failures >= 3 {
                        self.warn("Waiting", format_args!("function {} cannot be called: {message}", function.name));
                    }
                }
                outcome => return Some(outcome),
            }
            self.back_off(&mut failures).await?;
        }
    }

    /// Puts a call among the tenant's dead letters. It waits for as long as they are away, or have no room.
    pub async fn keep_dead_letter(
        &self,
        function: &FunctionReference,
        request: &Request<Bytes>,
        key: Option<String>,
        failure: GivenUp,
    ) -> Option<()> {
        let (router, mut failures) = (&self.shared.means.router, 0);
        loop {
            let attempt = router.keep_dead_letter((&self.tenant.name, function), request, key.clone(), failure.clone());
            let Err(refusal) = self.outdated.run_until_cancelled(attempt).await? else { return Some(()) };
            self.warn("Waiting", format_args!("a failed call cannot be kept as a dead letter: {}", refusal.message));
            self.back_off(&mut failures).await?;
        }
    }
}
