//! A trigger's membership of its group: it fetches records, and commits how far each partition has come.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use krafka::consumer::{AutoOffsetReset, Consumer, IsolationLevel, OffsetAndMetadata, TopicPartition};
use krafka::{CloseOptions, Kafka, KrafkaError, Offset, PartitionId};
use meitner_ledger::QueueTrigger;
use meitner_resources::{MessageQueueTrigger, Object};

use super::handler::Handler;
use super::metrics::Gauges;
use super::partition::Partition;
use super::{KafkaError, Settings};
use crate::worker::{Failures, Interrupted, Worker};

/// How long the group waits for a member that has died.
const SESSION_TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(500);
/// While a partition is full, so that it is fetched for again before it runs dry.
const SHORT_POLL: Duration = Duration::from_millis(50);
/// How often the broker is asked where a paused partition ends.
const END_REFRESH: Duration = Duration::from_secs(2);
const PROBE_INTERVAL: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_RECORDS: i32 = 64;
const FETCH_BYTES: i32 = 4 << 20;
const PARTITION_FETCH_BYTES: i32 = 256 << 10;
const MAX_UNPACKED_BATCH_BYTES: usize = 16 << 20;

struct Subscription {
    consumer: Consumer,
    handler: Arc<Handler>,
    partitions: HashMap<PartitionId, Partition>,
    /// When a broker last answered a probe.
    probed_at: Instant,
}

/// Consumes until the worker ends. A topic that `is_new` has come after its trigger, and is read from its start.
pub async fn follow(
    worker: &Arc<Worker<MessageQueueTrigger>>,
    settings: &Settings,
    gauges: &Arc<Gauges>,
    is_new: bool,
) -> Result<(), KafkaError> {
    let opening = Subscription::open(worker, settings, gauges, is_new);
    let Ok(opened) = worker.unless_ending(opening).await else { return Ok(()) };
    let mut subscription = opened?;
    let outcome = worker.unless_ending(subscription.consume()).await;
    subscription.close().await;
    match outcome {
        Ok(error) => Err(error.into()),
        Err(Interrupted) => Ok(()),
    }
}

/// A trigger that has been restored under a new UID goes on in the group that it had.
async fn group(worker: &Worker<MessageQueueTrigger>) -> Result<String, KafkaError> {
    let Worker { tenant, trigger, .. } = worker;
    if !tenant.is_restored {
        return Ok(trigger.uid().into());
    }
    let restored = QueueTrigger {
        tenant: tenant.uid.clone(),
        namespace: tenant.name.clone(),
        name: trigger.name().into(),
        uid: trigger.uid().into(),
    };
    Ok(worker.dependencies().runs.first_uid(restored).await?)
}

/// Where each partition ends now, but for those that were added since the group last committed.
async fn ends(kafka: &Kafka, group: &str, topic: &str) -> Result<Vec<(TopicPartition, Offset)>, KafkaError> {
    // This consumer does not subscribe, and so does not join the group.
    let consumer = kafka.consumer(group).enable_auto_commit(false).metrics_push(false).build().await?;
    let metadata = match consumer.fetch_metadata(Some(topic)).await {
        Err(KrafkaError::UnknownTopic { .. }) => None,
        answer => answer?.topics.pop().filter(|metadata| metadata.partition_count() > 0),
    };
    let metadata = metadata.ok_or_else(|| KafkaError::NoTopic(topic.into()))?;
    let partitions: Vec<_> = metadata.partitions.into_keys().map(|id| (topic, id)).collect();
    let committed = consumer.committed(&partitions).await?;
    let last_committed = committed.iter().filter(|(_, commit)| commit.offset >= 0).map(|((_, id), _)| *id).max();

    let mut ends = Vec::new();
    for (_, id) in partitions {
        if last_committed.is_none_or(|last| id <= last) {
            let (_, end) = consumer.fetch_watermarks(topic, id).await?;
            ends.push((TopicPartition::new(topic, id), end));
        }
    }
    let _ = consumer.close().await;
    Ok(ends)
}

impl Subscription {
    async fn open(
        worker: &Arc<Worker<MessageQueueTrigger>>,
        settings: &Settings,
        gauges: &Arc<Gauges>,
        is_new: bool,
    ) -> Result<Self, KafkaError> {
        let topic = &worker.trigger.spec.topic;
        let kafka = settings.connect().await?;
        let group = group(worker).await?;
        let ends = ends(&kafka, &group, topic).await?;
        let handler = Arc::new(Handler::new(worker.clone(), settings, gauges.clone()).await?);
        let consumer = kafka
            .consumer(group)
            .isolation_level(IsolationLevel::ReadCommitted)
            .enable_auto_commit(false)
            // A new group starts at the end. Nothing is skipped in a partition that is added, or that retention has cut.
            .initial_offsets(ends.into_iter().filter(|_| !is_new))
            .auto_offset_reset(AutoOffsetReset::Earliest)
            .session_timeout(SESSION_TIMEOUT)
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
        Ok(Self { consumer, handler, partitions: HashMap::new(), probed_at: Instant::now() })
    }

    /// Returns only with an error that a new subscription may not have.
    async fn consume(&mut self) -> KrafkaError {
        let worker = self.handler.worker.clone();
        let gauges = self.handler.gauges.clone();
        let mut failures = Failures::default();
        loop {
            match self.round().await {
                Ok(()) if self.partitions.is_empty() => {
                    gauges.unsubscribe();
                }
                Ok(()) => {
                    failures.reset();
                    gauges.subscribe();
                    worker.recover();
                    worker.report_once("Subscribed", "its topic is being consumed");
                }
                // Running calls go on meanwhile.
                Err(error) if error.is_retriable() && failures.count() < 8 => {
                    gauges.unsubscribe();
                    if failures.count() >= 3 {
                        worker.fail("CannotConsume", error);
                    }
                    // The caller drops this future when the worker ends.
                    let _ = worker.back_off(&mut failures).await;
                }
                Err(error) => return error,
            }
        }
    }

    fn topic(&self) -> &str {
        &self.handler.worker.trigger.spec.topic
    }

    async fn round(&mut self) -> Result<(), KrafkaError> {
        if self.partitions.values().any(Partition::has_ended) {
            return Err(KrafkaError::closed("the broker no longer takes what is published"));
        }
        // Polling brokers that are away gives no error, only no records.
        if self.probed_at.elapsed() >= PROBE_INTERVAL {
            let answer = tokio::time::timeout(PROBE_INTERVAL, self.probe()).await;
            answer.map_err(|_| KrafkaError::timeout("reaching a broker"))??;
            self.probed_at = Instant::now();
        }
        self.fetch().await?;
        self.follow_assignment().await;
        self.commit().await
    }

    /// Fetches for the partitions that have room.
    async fn fetch(&mut self) -> Result<(), KrafkaError> {
        let mut wait = POLL;
        for (&id, partition) in &self.partitions {
            if partition.is_full() {
                self.consumer.pause(self.topic(), &[id]).await;
                wait = SHORT_POLL;
            } else {
                self.consumer.resume(self.topic(), &[id]).await;
            }
        }
        for record in self.consumer.poll(wait).await? {
            let id = record.partition;
            // A rebalance within the poll has taken the position back, so what is queued comes again.
            if self.partitions.get(&id).is_some_and(|partition| record.offset < partition.fetched) {
                self.partitions.remove(&id);
            }
            self.partitions.entry(id).or_insert_with(|| Partition::new(&self.handler, record.offset)).push(record);
        }
        Ok(())
    }

    /// Keeps just the partitions that the group has assigned to this member, and measures their lag.
    async fn follow_assignment(&mut self) {
        let topic = &self.handler.worker.trigger.spec.topic;
        let assigned = self.consumer.lag().await;
        self.partitions.retain(|&id, partition| {
            let state = assigned.get(&TopicPartition::new(topic, id));
            state.is_some_and(|state| state.position.is_none_or(|position| position >= partition.fetched))
        });

        let mut lags = BTreeMap::new();
        for (topic_partition, state) in assigned {
            let id = topic_partition.partition();
            let Some(position) = state.position else { continue };
            // A quiet partition's start is committed too, or what comes while the platform is away would be skipped.
            let partition = self.partitions.entry(id).or_insert_with(|| Partition::new(&self.handler, position));
            // No fetch tells where a paused partition ends.
            if partition.is_full() && partition.end_asked_at.elapsed() >= END_REFRESH {
                if let Ok((_, end)) = self.consumer.fetch_watermarks(topic, id).await {
                    partition.end = end;
                }
                partition.end_asked_at = Instant::now();
            }
            let end = state.last_stable_offset.or(state.high_watermark).unwrap_or(0).max(partition.end);
            let unfetched = end.saturating_sub(position).max(0);
            lags.insert(id, unfetched.saturating_add(partition.waiting()));
        }
        *self.handler.gauges.lags.lock() = lags;
    }

    /// Fails if the leader of no partition answers.
    async fn probe(&self) -> Result<(), KrafkaError> {
        for &id in self.partitions.keys().filter(|&&id| id != 0) {
            if self.consumer.fetch_watermarks(self.topic(), id).await.is_ok() {
                return Ok(());
            }
        }
        self.consumer.fetch_watermarks(self.topic(), 0).await?;
        Ok(())
    }

    async fn commit(&mut self) -> Result<(), KrafkaError> {
        let topic = &self.handler.worker.trigger.spec.topic;
        let mut offsets = Vec::new();
        let mut advanced = Vec::new();
        for (&id, partition) in &mut self.partitions {
            let next = partition.next_offset();
            if partition.committed != Some(next) {
                offsets.push((TopicPartition::new(topic, id), OffsetAndMetadata::new(next)));
                advanced.push((partition, next));
            }
        }
        if !offsets.is_empty() {
            self.consumer.commit_offsets(offsets).await?;
        }
        for (partition, next) in advanced {
            partition.committed = Some(next);
        }
        Ok(())
    }

    /// What cannot be committed is delivered again.
    async fn close(mut self) {
        if self.handler.worker.ending.is_cancelled() {
            for partition in self.partitions.values_mut() {
                partition.finish().await;
            }
        }
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, self.commit()).await;
        self.partitions.clear();
        let _ = self.consumer.close_with(CloseOptions::new().timeout(CLOSE_TIMEOUT)).await;
        self.handler.close(CLOSE_TIMEOUT).await;
    }
}
