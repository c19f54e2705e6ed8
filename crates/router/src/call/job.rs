//! A build or a check, as one call to a cell of its own. The cell is the tenant's, so all that it sends is bounded.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

use axum::body::Body;
use bytes::Bytes;
use meitner_cells::Group;
use meitner_resources::Language;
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
const RETRY: Duration = Duration::from_secs(1);
const LOG_START_BYTES: usize = 16 * 1024;
const LOG_END_BYTES: usize = 48 * 1024;
/// Filing a line is work for this process, so a job that prints more than 50,000 a second is made to wait.
const LINE_TIME: Duration = Duration::from_micros(20);
const LOG_STEP_BYTES: usize = 8 * 1024;
const MAX_LOG_BYTES: usize = 64 << 20;

pub struct Job<'a> {
    pub tenant: &'a Tenant,
    /// Whose builder it uses. Empty for a check.
    pub environment: &'a str,
    /// `None` for that environment's own builder image.
    pub language: Option<Language>,
    pub order: JobRequest,
    pub code: Bytes,
    pub timeout: Duration,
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
        self.reader.iter_mut().for_each(|(splitter, reader)| splitter.finish(reader));
    }

    fn add(&mut self, text: &[u8]) {
        self.reader.iter_mut().for_each(|(splitter, reader)| splitter.feed(text, reader));
        let (start, rest) = text.split_at(text.len().min(LOG_START_BYTES - self.start.len()));
        self.start.extend(start);
        self.end.extend(rest);
        self.left_out += self.end.drain(..self.end.len().saturating_sub(LOG_END_BYTES)).len();
    }
}

/// Without what would steer a terminal.
impl fmt::Display for Log {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.left_out > 0 { format!("\n[{} bytes left out]\n", self.left_out) } else { String::new() };
        let bytes = Vec::from_iter(self.start.iter().chain(gap.as_bytes()).chain(&self.end).copied());
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n");
        formatter.write_str(&text.replace(|character: char| character.is_control() && !"\n\t".contains(character), ""))
    }
}

impl Router {
    /// Gives the job's result. A failure that the job itself reports is of the kind `Load`.
    pub async fn run_job(&self, job: Job<'_>, log: &mut Log) -> Result<Bytes, Failure> {
        let revision =
            Revision { function: "job".into(), max_instances: 1, slots: 1, idle_ms: 1000, ..Revision::default() };
        let group = Group {
            namespace: job.tenant.name.clone(),
            tenant_uid: job.tenant.uid.clone(),
            environment: job.environment.into(),
            language: job.language,
            is_job: true,
            edition: format!("{:016x}", fastrand::u64(..)),
            ..Group::default()
        };
        let placement = Placement::new(group, &revision, job.timeout);
        let mut head = placement.head();
        head.line("job").line("POST").line("/");
        let order = format!("{}\n", serde_json::json!(job.order));

        let mut call = self.open_for_job(&placement).await?;
        call.begin(Frame { head: head.finish(), ..Frame::new(Kind::Call, 0) }).await;
        let request = futures::stream::iter([order.into(), job.code].map(Ok::<Bytes, Failure>));
        let _upload = body::upload(&call, Body::from_stream(request), u64::MAX);

        // Packing adds to the size of what does not compress.
        let (mut result, max_bytes) = (None::<Vec<u8>>, job.order.max_bytes.saturating_mul(5) / 4 + (1 << 20));
        while let Some(piece) = std::future::poll_fn(|context| call.poll_body(context)).await {
            let piece = piece?;
            if let Some(result) = &mut result {
                result.extend_from_slice(&piece);
            } else {
                let mut parts = piece.splitn(2, |&byte| byte == END_OF_LOG);
                for text in parts.next().unwrap_or_default().chunks(LOG_STEP_BYTES) {
                    log.add(text);
                    let lines = text.iter().filter(|&&byte| byte == b'\n').count();
                    tokio::time::sleep(LINE_TIME * lines as u32).await;
                }
                result = parts.next().map(Vec::from);
            }
            if log.left_out > MAX_LOG_BYTES || result.as_ref().is_some_and(|result| result.len() as u64 > max_bytes) {
                return Err(FailureKind::Load.because("its log or its result is too large"));
            }
        }
        match Bytes::from(result.unwrap_or_default()) {
            result if result.starts_with(&[DONE]) => Ok(result.slice(1..)),
            cause => {
                let cause =
                    String::from_utf8_lossy(cause.get(1..cause.len().min(2000)).unwrap_or(b"it gave no result"));
                Err(FailureKind::Load.because(cause.replace(char::is_control, " ")))
            }
        }
    }

    async fn open_for_job(&self, placement: &Placement) -> Result<Call, Failure> {
        let started = Instant::now();
        loop {
            match self.directory.open(placement).await {
                Err(_) if started.elapsed() < ROOM_WAIT => tokio::time::sleep(RETRY).await,
                opened => return opened,
            }
        }
    }
}
