//! How many requests of one tenant are in the console's memory at once.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use bytes::Bytes;
use http::request::Parts;
use http_body::{Frame, SizeHint};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// So many permits for each namespace. Its routes need the layer [`hold_permit`].
#[derive(Default)]
pub struct ConcurrencyLimit<const PERMITS: usize>(Mutex<HashMap<String, Weak<Semaphore>>>);

/// The extension of a request that keeps its permit, once its tenant is known.
#[derive(Clone, Default)]
pub struct PermitSlot(Arc<OnceLock<OwnedSemaphorePermit>>);

impl<const PERMITS: usize> ConcurrencyLimit<PERMITS> {
    /// Says whether a permit was free.
    pub fn try_acquire(&self, namespace: &str, request: &Parts) -> bool {
        let Ok(permit) = self.semaphore(namespace).try_acquire_owned() else { return false };
        attach(request, permit);
        true
    }

    pub async fn acquire(&self, namespace: &str, request: &Parts) {
        if let Ok(permit) = self.semaphore(namespace).acquire_owned().await {
            attach(request, permit);
        }
    }

    fn semaphore(&self, namespace: &str) -> Arc<Semaphore> {
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|_, semaphore| semaphore.strong_count() > 0);
        }
        let known = all.entry(namespace.into()).or_default();
        let semaphore = known.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(PERMITS)));
        *known = Arc::downgrade(&semaphore);
        semaphore
    }
}

fn attach(request: &Parts, permit: OwnedSemaphorePermit) {
    if let Some(PermitSlot(slot)) = request.extensions.get() {
        let _ = slot.set(permit);
    }
}

/// Has a request keep its permit until the last byte of its answer has been written.
pub async fn hold_permit(mut request: Request, next: Next) -> Response {
    let slot = PermitSlot::default();
    request.extensions_mut().insert(slot.clone());
    next.run(request).await.map(|body| Body::new(WithPermit { inner: body, slot }))
}

struct WithPermit<T> {
    inner: T,
    slot: PermitSlot,
}

impl AsRef<[u8]> for WithPermit<Bytes> {
    fn as_ref(&self) -> &[u8] {
        &self.inner
    }
}

impl HttpBody for WithPermit<Body> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { inner, slot } = self.get_mut();
        let hold = |bytes| Bytes::from_owner(WithPermit { inner: bytes, slot: slot.clone() });
        Pin::new(inner).poll_frame(context).map_ok(|frame| frame.map_data(hold))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
