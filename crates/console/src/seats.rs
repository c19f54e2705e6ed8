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

/// So many for each namespace.
#[derive(Default)]
pub struct Seats<const COUNT: usize>(Mutex<HashMap<String, Weak<Semaphore>>>);

/// The extension of a request that keeps its seat, once its tenant is known.
#[derive(Clone, Default)]
pub struct Seat(Arc<OnceLock<OwnedSemaphorePermit>>);

impl<const COUNT: usize> Seats<COUNT> {
    fn of(&self, namespace: &str) -> Arc<Semaphore> {
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|_, seats| seats.strong_count() > 0);
        }
        let known = all.entry(namespace.into()).or_default();
        let seats = known.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(COUNT)));
        *known = Arc::downgrade(&seats);
        seats
    }

    /// Says whether one was free.
    pub fn take(&self, namespace: &str, request: &Parts) -> bool {
        self.of(namespace).try_acquire_owned().map(|permit| seat(request, permit)).is_ok()
    }

    pub async fn wait(&self, namespace: &str, request: &Parts) {
        self.of(namespace).acquire_owned().await.into_iter().for_each(|permit| seat(request, permit));
    }
}

fn seat(request: &Parts, permit: OwnedSemaphorePermit) {
    if let Some(Seat(seat)) = request.extensions.get() {
        let _ = seat.set(permit);
    }
}

/// Has a request keep its seat until the last byte of its answer has been written.
pub async fn keep(mut request: Request, next: Next) -> Response {
    let seat = Seat::default();
    request.extensions_mut().insert(seat.clone());
    next.run(request).await.map(|body| Body::new(Seated(body, seat)))
}

struct Seated<T>(T, Seat);

impl AsRef<[u8]> for Seated<Bytes> {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl HttpBody for Seated<Body> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self(body, seat) = self.get_mut();
        let hold = |bytes| Bytes::from_owner(Seated(bytes, seat.clone()));
        Pin::new(body).poll_frame(context).map_ok(|frame| frame.map_data(hold))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
