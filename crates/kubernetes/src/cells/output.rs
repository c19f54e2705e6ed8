//! What a tenant's own image prints goes to the kubelet and not to an agent, so it is read from there.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{AsyncReadExt, StreamExt};
use jiff::Timestamp;
use kube::api::LogParams;
use meitner_cells::{CellEvent, CellId, CellState};
use meitner_records::{Owner, Records};
use meitner_resources::Object;
use meitner_tasks::{Backoff, spawn_restarting};
use meitner_wire::logs::{Line, Splitter, Stream};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{Pods, state};

/// The pauses before a pod's log is opened again.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// After each read, which bounds what a flood costs.
const READ_PAUSE: Duration = Duration::from_millis(10);
const READ_BYTES: usize = 8 * 1024;

impl Pods {
    /// Files what is printed from now on, in each pod of an image that has one function.
    pub fn collect_output(self: &Arc<Self>, records: &Arc<Records>) {
        let pods = self.clone();
        let records = records.clone();
        spawn_restarting("collection of pods' output", move || pods.clone().keep_readers(records.clone()));
    }

    async fn keep_readers(self: Arc<Self>, records: Arc<Records>) {
        let since = Timestamp::now();
        let mut readers = HashMap::new();
        let mut events = self.cells.watch();
        while let Some(event) = events.next().await {
            let CellEvent::Changed(cell, state) = event else { continue };
            if matches!(state, CellState::Gone(_)) {
                readers.remove(&cell);
            } else if cell.group.language().is_none() && cell.group.function().is_some() {
                readers.entry(cell).or_insert_with_key(|cell| {
                    let last_time = Mutex::new(since);
                    Reader { pods: self.clone(), records: records.clone(), cell: cell.clone(), last_time }.start()
                });
            }
        }
    }
}

struct Reader {
    pods: Arc<Pods>,
    records: Arc<Records>,
    cell: CellId,
    /// Of the last line that was filed.
    last_time: Mutex<Timestamp>,
}

impl Reader {
    fn start(self) -> AbortOnDropHandle<()> {
        let reader = Arc::new(self);
        AbortOnDropHandle::new(spawn_restarting("reader of a pod's output", move || reader.clone().run()))
    }

    /// The stream is refused until the container has started, and ends each time that the container does.
    async fn run(self: Arc<Self>) {
        let mut last_time = self.last_time.lock().await;
        let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
        loop {
            self.read(&mut last_time).await;
            backoff.wait().await;
        }
    }

    /// Opens the log once, and follows it to its end.
    async fn read(&self, last_time: &mut Timestamp) {
        let CellId { group, name } = &self.cell;
        let functions = &self.pods.catalog.functions;
        let Some(function) = group.function().and_then(|name| functions.get(&group.namespace, name)) else { return };
        let Some(pod) = self.pods.pod_of(&self.cell) else { return };
        let params = LogParams {
            container: state::first_container(&pod).map(Into::into),
            follow: true,
            timestamps: true,
            since_time: Some(*last_time),
            ..LogParams::default()
        };
        let api = self.pods.api(pod.namespace());
        let Ok(output) = api.log_stream(name, &params).await else { return };
        let mut output = std::pin::pin!(output);

        // The stream starts at a whole second, and so may repeat lines.
        let filed_until = *last_time;
        let mut is_new = true;
        let mut splitter = Splitter::default();
        let mut buffer = vec![0; READ_BYTES];
        while let Ok(length @ 1..) = output.read(&mut buffer).await {
            let mut lines = Vec::new();
            splitter.feed(&buffer[..length], |line| {
                let (time, text) = split_time(line);
                if let Some(time) = time {
                    is_new = time > filed_until;
                    *last_time = time.min(Timestamp::now()).max(*last_time);
                }
                if is_new {
                    lines.push(Line { time: *last_time, ..Line::now(function.uid(), Stream::Stdout, None, text) });
                }
            });
            self.records.journal.write(Owner::new(&group.namespace, &group.tenant_uid), lines);
            tokio::time::sleep(READ_PAUSE).await;
        }
    }
}

/// The kubelet puts the time before each line. The later parts of a long line have none.
fn split_time(line: &str) -> (Option<Timestamp>, &str) {
    if let Some((time, text)) = line.split_once(' ')
        && let Ok(time) = time.parse()
    {
        return (Some(time), text);
    }
    (None, line)
}
