//! The latest events of a tenant's own topics, for a person to look at. Subscribers get theirs as queued calls.

use jiff::Timestamp;

use crate::database::Statement;
use crate::invocations::{NewCall, Room, lock_key};
use crate::{Ledger, Result, sql};

/// Of one tenant, in all its topics.
const KEPT_EVENTS: u64 = 1000;
const KEPT_PAYLOAD_BYTES: usize = 16 * 1024;

#[derive(Clone)]
pub struct NewEvent {
    pub topic: String,
    pub content_type: Option<String>,
    pub payload: Vec<u8>,
}

pub struct Event {
    /// Counts the tenant's events, in all its topics.
    pub seq: u64,
    pub published_at: Timestamp,
    pub content_type: Option<String>,
    pub payload: Vec<u8>,
    pub is_truncated: bool,
}

impl NewEvent {
    /// The last statement gives its `seq`.
    pub(crate) fn insert(&self, tenant: &str, now_us: i64) -> [Statement; 2] {
        let trim = "DELETE FROM topic_events WHERE tenant = $1 AND seq <= (SELECT max(seq) FROM topic_events WHERE tenant = $1) - $2";
        let insert = "INSERT INTO topic_events
            SELECT $1, COALESCE(max(seq), 0) + 1, $2, $3, $4, $5, $6 FROM topic_events WHERE tenant = $1 RETURNING seq";
        let kept = &self.payload[..self.payload.len().min(KEPT_PAYLOAD_BYTES)];
        [
            sql!(trim, tenant, KEPT_EVENTS - 1),
            sql!(insert, tenant, self.topic, now_us, self.content_type, self.payload.len(), kept),
        ]
    }
}

impl Ledger {
    /// Records an event and queues its calls, all or none. Gives its `seq`, or `None` if the calls have no room.
    pub async fn publish(
        &self,
        tenant: &str,
        event: &NewEvent,
        calls: &[NewCall<'_>],
        room: Room,
    ) -> Result<Option<u64>> {
        if !calls.is_empty() && !self.has_room_for(tenant, calls, room, 1).await? {
            return Ok(None);
        }
        let now_us = self.now().as_microsecond();
        let mut statements = Vec::new();
        for call in calls {
            call.insert(None, now_us, &mut statements);
        }
        statements.extend(event.insert(tenant, now_us));
        self.database.write(&lock_key(tenant), statements).await?.optional(|row| row.take("seq"))
    }

    /// The latest first.
    pub async fn events(&self, tenant: &str, topic: &str, limit: usize) -> Result<Vec<Event>> {
        let page = "SELECT seq, published_us, content_type, bytes, payload FROM topic_events
            WHERE tenant = $1 AND topic = $2 ORDER BY seq DESC LIMIT $3";
        self.database.read(sql!(page, tenant, topic, limit)).await?.all(|row| {
            let payload: Vec<u8> = row.take("payload")?;
            Ok(Event {
                seq: row.take("seq")?,
                published_at: row.micros("published_us")?,
                content_type: row.take("content_type")?,
                is_truncated: row.take::<u64>("bytes")? > payload.len() as u64,
                payload,
            })
        })
    }
}
