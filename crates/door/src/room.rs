//! The memory that one tenant's requests may hold in the console. A tenant that floods the door waits for itself.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use meitner_router::read_body;
use meitner_wire::Failure;
use meitner_wire::door::{Code, Refusal};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

const REQUESTS_AT_ONCE: usize = 1024;
const INCOMING_BYTES: usize = 16 << 20;
const OUTGOING_BYTES: usize = 32 << 20;

/// By the tenant's UID, for as long as it has a cell at the door.
#[derive(Default)]
pub struct Rooms(Mutex<HashMap<String, Weak<Room>>>);

/// Whoever needs a share of both takes the incoming one first.
pub struct Room {
    places: Semaphore,
    incoming: Arc<Semaphore>,
    outgoing: Arc<Semaphore>,
}

/// Bytes of a [`Room`], until it is dropped.
pub struct Share(Option<OwnedSemaphorePermit>);

struct Held {
    content: Vec<u8>,
    _share: Share,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.content
    }
}

impl Rooms {
    pub fn of(&self, tenant_uid: &str) -> Arc<Room> {
        let mut rooms = self.0.lock();
        rooms.retain(|_, room| room.strong_count() > 0);
        rooms.get(tenant_uid).and_then(Weak::upgrade).unwrap_or_else(|| {
            let room = Arc::new(Room {
                places: Semaphore::new(REQUESTS_AT_ONCE),
                incoming: Semaphore::new(INCOMING_BYTES).into(),
                outgoing: Semaphore::new(OUTGOING_BYTES).into(),
            });
            rooms.insert(tenant_uid.into(), Arc::downgrade(&room));
            room
        })
    }
}

impl Room {
    pub fn take_place(&self) -> Result<SemaphorePermit<'_>, Refusal> {
        let message = || format!("the tenant has {REQUESTS_AT_ONCE} requests for keys and topics in flight");
        self.places.try_acquire().map_err(|_| Code::TooManyRequests.because(message()))
    }

    pub async fn read(&self, body: Body, limit: u64) -> Result<(Share, Bytes), Failure> {
        let most = body.size_hint().exact().unwrap_or(limit).min(limit);
        let share = Share(self.incoming.clone().acquire_many_owned(most as u32).await.ok());
        Ok((share, read_body(body, limit).await?))
    }

    pub async fn reserve_answer(&self, bytes: u64) -> Share {
        Share(self.outgoing.clone().acquire_many_owned(bytes.min(OUTGOING_BYTES as u64) as u32).await.ok())
    }

    pub fn try_reserve_answer(&self, bytes: usize) -> Option<Share> {
        Some(Share(Some(self.outgoing.clone().try_acquire_many_owned(bytes.try_into().ok()?).ok()?)))
    }
}

impl Share {
    /// It keeps as much of the share as it needs, until it has been sent.
    pub fn into_body(mut self, content: Vec<u8>) -> Body {
        if let Some(permit) = &mut self.0 {
            drop(permit.split(permit.num_permits().saturating_sub(content.len())));
        }
        Bytes::from_owner(Held { content, _share: self }).into()
    }
}
