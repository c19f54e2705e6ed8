//! A trigger's membership of its group: it fetches records into lanes, and commits how far they have come.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use krafka::consumer::{AutoOffsetReset, Consumer, IsolationLevel, OffsetAndMetadata, TopicPartition};
use krafka::{CloseOptions, Kafka, KrafkaError, Offset, PartitionId};
use meitner_ledger::QueueTrigger;
use meitner_resources::{MessageQueueTrigger, Object};

use super::handler::Handler;
use super::lane::Lane;
use super::metrics::Gauges;
use super::{QueueError, Settings};
use crate::shift::Shift;

/// How long the group waits for a member that has died.
const SESSION: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(500);
/// While a lane is full, so that it is fetched for again before it runs dry.
const SHORT_POLL: Duration = Duration::from_millis(50);
const END_REFRESH: Duration = Duration::from_secs(2);
const PROBE: Duration = Duration::from_secs(10);
const PARTING: Duration = Duration::from_secs(5);
const POLL_RECORDS: i32 = 64;
const FETCH_BYTES: i32 = 4 << 20;
const PARTITION_FETCH_BYTES: i32 = 256 << 10;
const MAX_UNPACKED_BATCH_BYTES: usize = 16 << 20;

struct Subscription {
    consumer: Consumer,
    handler: Arc<Handler>,
    lanes: HashMap<PartitionId, Lane>,
    /// When a broker last answered a probe.
    probed_at: Instant,
}

/// Consumes until the shift ends. A topic that `is_new` has come after its trigger, and is read from its start.
pub async fn follow(
    shift: &Arc<Shift<MessageQueueTrigger>>,
    settings: &Settings,
    gauges: &Arc<Gauges>,
    is_new: bool,
) -> Result<(), QueueError> {
    let opening = Subscription::open(shift, settings, gauges, is_new);
    let Some(mut subscription) = shift.ending.run_until_cancelled(opening).await.transpose()? else { return Ok(()) };
    let outcome = shift.ending.run_until_cancelled(subscription.consume()).await;
    subscription.close().await;
    Ok(outcome.unwrap_or(Ok(()))?)
}

/// A trigger that has been restored under a new UID goes on in the group that it had.
async fn group(Shift { shared, tenant, trigger, .. }: &Shift<MessageQueueTrigger>) -> Result<String, QueueError> {
    let (namespace, name, uid) = (tenant.name.clone(), trigger.name().into(), trigger.uid().into());
    if !tenant.is_restored {
        return Ok(uid);
    }
    Ok(shared.means.runs.first_uid(QueueTrigger { tenant: tenant.uid.clone(), namespace, name, uid }).await?)
}

/// Where each partition ends now, but for those that were added since the group last committed.
async fn ends(kafka: &Kafka, group: &str, topic: &str) -> Result<Vec<(TopicPartition, Offset)>, QueueError> {
    // It does not subscribe, and so does not join.
    let scout = kafka.consumer(group).enable_auto_commit(false).metrics_push(false).build().await?;
    let found = match scout.fetch_metadata(Some(topic)).await {
        Err(KrafkaError::UnknownTopic { .. }) => None,
        answer => answer?.topics.pop().filter(|found| found.partition_count() > 0),
    };
    let partitions = found.ok_or_else(|| QueueError::NoTopic(topic.into()))?.partitions;
    let (partitions, mut ends) = (Vec::from_iter(partitions.into_keys().map(|it| (topic, it))), Vec::new());
    let committed = scout.committed(&partitions).await?;
    let last_known = committed.iter().filter(|(_, it)| it.offset >= 0).map(|(place, _)| place.1).max();
    for (_, partition) in partitions.into_iter().filter(|&(_, it)| last_known.is_none_or(|last| it <= last)) {
        ends.push((TopicPartition::new(topic, partition), scout.fetch_watermarks(topic, partition).await?.1));
    }
    let _ = scout.close().await;
    Ok(ends)
}

impl Subscription {
    async fn open(
        shift: &Arc<Shift<MessageQueueTrigger>>,
        settings: &Settings,
        gauges: &Arc<Gauges>,
        is_new: bool,
    ) -> Result<Self, QueueError> {
        let (kafka, topic) = (settings.connect().await?, &shift.trigger.spec.topic);
        let group = group(shift).await?;
        let ends = ends(&kafka, &group, topic).await?;
        let handler = Arc::new(Handler::new(shift.clone(), settings, gauges.clone()).await?);
        let consumer = kafka
            .consumer(group)
            .isolation_level(IsolationLevel::ReadCommitted)
            .enable_auto_commit(false)
            // A new group starts at the end. Nothing is skipped in a partition that is added, or that retention has cut.
            .initial_offsets(ends.into_iter().filter(|_| !is_new))
            .auto_offset_reset(AutoOffsetReset::Earliest)
            .session_timeout(SESSION)
            .max_poll_records(POLL_RECORDS)
            // Pausing bounds each partition. A bound on all of them would let a slow one stop the rest.
            .max_buffered_records(0)
            .fetch_max_bytes(FETCH_BYTES)
            .max_partition_fetch_bytes(PARTITION_FETCH_BYTES)
            .max_decompressed_size(MAX_UNPACKED_BATCH_BYTES)
            .metrics_push(false)
            .build()
            .await?;
        consumer.subscribe([topic]).await?;
        Ok(Self { consumer, handler, lanes: HashMap::new(), probed_at: Instant::now() })
    }

    /// Returns only with an error that a new subscription may not have.
    async fn consume(&mut self) -> Result<(), KrafkaError> {
        let (shift, gauges) = (self.handler.shift.clone(), self.handler.gauges.clone());
        let mut failures = 0;
        loop {
            match self.turn().await {
                Ok(()) if self.lanes.is_empty() => {
                    gauges.unsubscribe();
                }
                Ok(()) => {
                    failures = 0;
                    gauges.subscribe();
                    shift.mention("Subscribed", "its topic is being consumed");
                }
                // Running calls go on meanwhile.
                Err(error) if error.is_retriable() && failures < 8 => {
                    gauges.unsubscribe();
                    if failures >= 3 {
                        shift.warn("CannotConsume", error);
                    }
                    shift.back_off(&mut failures).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn turn(&mut self) -> Result<(), KrafkaError> {
        let (consumer, topic) = (&self.consumer, &self.handler.shift.trigger.spec.topic);
        if self.lanes.values().any(Lane::has_ended) {
            return Err(KrafkaError::closed("the broker no longer takes what is published"));
        }
        // Polling brokers that are away gives no error, only no records.
        if self.probed_at.elapsed() >= PROBE {
            let answer = tokio::time::timeout(PROBE, self.probe()).await;
            answer.map_err(|_| KrafkaError::timeout("reaching a broker"))??;
            self.probed_at = Instant::now();
        }
        let mut wait = POLL;
        for (&partition, lane) in &self.lanes {
            if lane.is_full() {
                consumer.pause(topic, &[partition]).await;
                wait = SHORT_POLL;
            } else {
                consumer.resume(topic, &[partition]).await;
            }
        }
        for record in consumer.poll(wait).await? {
            // A rebalance within the poll has taken the position back, so what is queued comes again.
            if self.lanes.get(&record.partition).is_some_and(|lane| record.offset < lane.fetched) {
                self.lanes.remove(&record.partition);
            }
            self.lanes.entry(record.partition).or_insert_with(|| Lane::new(&self.handler, record.offset)).push(record);
        }

        let (mut lags, assigned) = (BTreeMap::new(), consumer.lag().await);
        self.lanes.retain(|&partition, lane| {
            let state = assigned.get(&TopicPartition::new(topic, partition));
            state.is_some_and(|state| state.position.is_none_or(|position| position >= lane.fetched))
        });
        for (place, state) in assigned {
            // A quiet partition's start is committed too, or what comes while the platform is away would be skipped.
            let Some(position) = state.position else { continue };
            let lane = self.lanes.entry(place.partition()).or_insert_with(|| Lane::new(&self.handler, position));
            // No fetch tells where a paused partition ends.
            if lane.is_full() && lane.end.0.elapsed() >= END_REFRESH {
                let marks = consumer.fetch_watermarks(topic, place.partition()).await;
                lane.end = (Instant::now(), marks.map_or(lane.end.1, |(_, end)| end));
            }
            let unread = state
                .last_stable_offset
                .or(state.high_watermark)
                .unwrap_or(0)
                .max(lane.end.1)
                .saturating_sub(position)
                .max(0);
            lags.insert(place.partition(), unread.saturating_add(lane.waiting()));
        }
        *self.handler.gauges.lags.lock() = lags;
        self.commit().await
    }

    /// Fails if the leader of no partition answers.
    async fn probe(&self) -> Result<(), KrafkaError> {
        let topic = &self.handler.shift.trigger.spec.topic;
        for &partition in self.lanes.keys().filter(|&&partition| partition != 0) {
            if self.consumer.fetch_watermarks(topic, partition).await.is_ok() {
                return Ok(());
            }
        }
        self.consumer.fetch_watermarks(topic, 0).await.map(drop)
    }

    async fn commit(&mut self) -> Result<(), KrafkaError> {
        let topic = &self.handler.shift.trigger.spec.topic;
        let (mut offsets, mut marks) = (Vec::new(), Vec::new());
        for (&partition, lane) in &mut self.lanes {
            let next = lane.next_offset();
            if lane.committed != Some(next) {
                offsets.push((TopicPartition::new(topic, partition), OffsetAndMetadata::new(next)));
                marks.push((&mut lane.committed, next));
            }
        }
        if !offsets.is_empty() {
            self.consumer.commit_offsets(offsets).await?;
        }
        for (committed, next) in marks {
            *committed = Some(next);
        }
        Ok(())
    }

    /// What cannot be committed is delivered again.
    async fn close(mut self) {
        if self.handler.shift.ending.is_cancelled() {
            for lane in self.lanes.values_mut() {
                lane.ended().await;
            }
        }
        let _ = tokio::time::timeout(PARTING, self.commit()).await;
        self.lanes.clear();
        let _ = self.consumer.close_with(CloseOptions::new().timeout(PARTING)).await;
        self.handler.close(PARTING).await;
    }
}
