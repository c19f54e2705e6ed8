//! A build, a check or a copy of a volume, as one call to a cell of its own. The cell is the tenant's, so all that it sends is bounded.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

use axum::body::Body;
use bytes::Bytes;
use meitner_cells::{Group, GroupKind, JobKind};
use meitner_tasks::Backoff;
use meitner_tenancy::Tenant;
use meitner_wire::job::{DONE, END_OF_LOG, JobRequest};
use meitner_wire::logs::Splitter;
use meitner_wire::{Failure, FailureKind, Frame, Kind, Revision};

use super::body;
use crate::Router;
use crate::link::Call;
use crate::table::Placement;

/// How long a job waits for a cell that is refused: another job's may still count against the tenant's quota.
const ROOM_WAIT: Duration = Duration::from_secs(30);
const VOLUME_TIMEOUT: Duration = Duration::from_secs(6 * 3600);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const LOG_START_BYTES: usize = 16 * 1024;
const LOG_END_BYTES: usize = 48 * 1024;
/// Filing a line is work for this process, so a job that prints more than 50,000 a second is made to wait.
const LINE_TIME: Duration = Duration::from_micros(20);
const LOG_STEP_BYTES: usize = 8 * 1024;
const MAX_LOG_BYTES: usize = 64 << 20;
/// Of the cause that a job gives for its failure, with the byte that says that it has failed.
const MAX_CAUSE_BYTES: usize = 2000;

pub struct Job<'a> {
    pub tenant: &'a Tenant,
    pub kind: JobKind,
    pub request: JobRequest,
    pub code: Bytes,
    /// Empty if there is none.
    pub layer: Bytes,
    pub timeout: Duration,
}

/// Copies a volume out, or in. No code of the tenant's runs in its cell.
#[derive(Clone, Copy)]
pub struct VolumeJob<'a> {
    pub tenant: &'a Tenant,
    pub volume: &'a str,
}

impl VolumeJob<'_> {
    fn kind(self) -> JobKind {
        JobKind::Volume { name: self.volume.into() }
    }
}

/// The start and the end of what a job printed.
#[derive(Default)]
pub struct Log {
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: usize,
    reader: Option<(Splitter, Reader)>,
}

type Reader = Box<dyn FnMut(&str) + Send + Sync>;

impl Log {
    /// Also hands each line to `reader` as it comes.
    pub fn read_by(reader: impl FnMut(&str) + Send + Sync + 'static) -> Self {
        Self { reader: Some((Splitter::default(), Box::new(reader))), ..Self::default() }
    }

    /// Gives the reader a last line that has no line feed.
    pub fn finish(&mut self) {
        if let Some((splitter, reader)) = &mut self.reader {
            splitter.finish(reader);
        }
    }

    /// A line of the platform's own, between jobs.
    pub fn add_line(&mut self, line: &str) {
        self.add(format!("{line}\n").as_bytes());
    }

    fn add(&mut self, text: &[u8]) {
        if let Some((splitter, reader)) = &mut self.reader {
            splitter.feed(text, reader);
        }
        let (start, rest) = text.split_at(text.len().min(LOG_START_BYTES - self.start.len()));
        self.start.extend(start);
        self.end.extend(rest);
        let excess = self.end.len().saturating_sub(LOG_END_BYTES);
        self.end.drain(..excess);
        self.left_out += excess;
    }

    /// See [`LINE_TIME`].
    async fn add_paced(&mut self, text: &[u8]) {
        for step in text.chunks(LOG_STEP_BYTES) {
            self.add(step);
            let lines = step.iter().filter(|&&byte| byte == b'\n').count();
            tokio::time::sleep(LINE_TIME * lines as u32).await;
        }
    }
}

/// Without what would steer a terminal.
impl fmt::Display for Log {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.left_out > 0 { format!("\n[{} bytes left out]\n", self.left_out) } else { String::new() };
        let bytes: Vec<u8> = self.start.iter().chain(gap.as_bytes()).chain(&self.end).copied().collect();
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n");
        formatter.write_str(&text.replace(|character: char| character.is_control() && !"\n\t".contains(character), ""))
    }
}

impl Router {
    /// Gives the job's result. A failure that the job itself reports is of the kind `Load`.
    pub async fn run_job(&self, job: Job<'_>, log: &mut Log) -> Result<Bytes, Failure> {
        let request = format!("{}\n", serde_json::json!(job.request));
        let call = self.begin_job(job.tenant, job.kind, "POST", job.timeout).await?;
        let pieces = futures::stream::iter([request.into(), job.code, job.layer].map(Ok::<Bytes, Failure>));
        let _upload = body::upload(&call, Body::from_stream(pieces), u64::MAX);

        // Packing adds to the size of what does not compress.
        let max_bytes = job.request.max_bytes.saturating_mul(5) / 4 + (1 << 20);
        parse_result(read_answer(&call, log, max_bytes).await?)
    }

    /// Gives the files of a volume as they were at one moment, as a compressed tar.
    pub async fn export_volume(&self, job: VolumeJob<'_>) -> Result<Body, Failure> {
        let call = self.begin_job(job.tenant, job.kind(), "GET", VOLUME_TIMEOUT).await?;
        call.outbox.send(Frame::data(call.id, Bytes::new(), true));
        if let Some(whole) = call.reply().await?.whole {
            return Ok(whole.into());
        }
        Ok(Body::from_stream(futures::stream::poll_fn(move |context| call.poll_body(context))))
    }

    /// Replaces them with those of such a tar.
    pub async fn import_volume(&self, job: VolumeJob<'_>, content: Body) -> Result<(), Failure> {
        let call = self.begin_job(job.tenant, job.kind(), "PUT", VOLUME_TIMEOUT).await?;
        let _upload = body::upload(&call, content, u64::MAX);
        call.reply().await.map(drop)
    }

    /// The request's body is still to be sent.
    async fn begin_job(
        &self,
        tenant: &Tenant,
        kind: JobKind,
        method: &str,
        timeout: Duration,
    ) -> Result<Call, Failure> {
        let revision =
            Revision { function: "job".into(), max_instances: 1, slots: 1, idle_ms: 1000, ..Revision::default() };
        let kind = GroupKind::Job { id: format!("{:016x}", fastrand::u64(..)), kind };
        let placement = Placement::new(Group::new(&tenant.name, &tenant.uid, kind), &revision, timeout);
        let mut head = placement.head();
        head.line("job").line(method).line("/");
        let mut call = self.open_for_job(&placement).await?;
        call.begin(Frame { head: head.finish(), ..Frame::new(Kind::Call, 0) }).await;
        Ok(call)
    }

    async fn open_for_job(&self, placement: &Placement) -> Result<Call, Failure> {
        let started = Instant::now();
        let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
        loop {
            match self.directory.open(placement).await {
                Err(_) if started.elapsed() < ROOM_WAIT => backoff.wait().await,
                opened => return opened,
            }
        }
    }
}

/// A job answers with its log, then [`END_OF_LOG`], then its result.
async fn read_answer(call: &Call, log: &mut Log, max_result_bytes: u64) -> Result<Bytes, Failure> {
    let mut result: Option<Vec<u8>> = None;
    while let Some(piece) = std::future::poll_fn(|context| call.poll_body(context)).await {
        let piece = piece?;
        if let Some(result) = &mut result {
            result.extend_from_slice(&piece);
        } else {
            let mut parts = piece.splitn(2, |&byte| byte == END_OF_LOG);
            log.add_paced(parts.next().unwrap_or_default()).await;
            result = parts.next().map(Vec::from);
        }
        let result_bytes = result.as_ref().map_or(0, Vec::len) as u64;
        if log.left_out > MAX_LOG_BYTES || result_bytes > max_result_bytes {
            return Err(FailureKind::Load.because("its log or its result is too large"));
        }
    }
    Ok(result.unwrap_or_default().into())
}

/// The first byte says whether the rest is what the job has made, or why it has failed.
fn parse_result(result: Bytes) -> Result<Bytes, Failure> {
    if result.starts_with(&[DONE]) {
        return Ok(result.slice(1..));
    }
    let cause = result.get(1..result.len().min(MAX_CAUSE_BYTES)).unwrap_or(b"it gave no result");
    Err(FailureKind::Load.because(String::from_utf8_lossy(cause).replace(char::is_control, " ")))
}
