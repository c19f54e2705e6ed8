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
use meitner_wire::logs::{Line, Splitter, Stream};
use tokio_util::task::AbortOnDropHandle;

use super::{Pods, state};

const RETRY: Duration = Duration::from_secs(2);
/// After each read, which bounds what a flood costs.
const PAUSE: Duration = Duration::from_millis(10);
const READ_BYTES: usize = 8 * 1024;

impl Pods {
    /// Files what is printed from now on, in each pod of an image that has one function.
    pub async fn collect_output(self: Arc<Self>, records: Arc<Records>) {
        let (since, mut readers, mut events) = (Timestamp::now(), HashMap::new(), self.roster.watch());
        while let Some(event) = events.next().await {
            match event {
                CellEvent::Changed(cell, CellState::Gone(_)) => drop(readers.remove(&cell)),
                CellEvent::Changed(cell, _) if cell.group.language.is_none() && cell.group.function.is_some() => {
                    let reader = Reader { pods: self.clone(), records: records.clone(), cell: cell.clone(), since };
                    readers.entry(cell).or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(reader.run())));
                }
                _ => {}
            }
        }
    }
}

struct Reader {
    pods: Arc<Pods>,
    records: Arc<Records>,
    cell: CellId,
    /// The time of the last line that was filed.
    since: Timestamp,
}

impl Reader {
    /// The stream is refused until the container has started, and ends each time that it does.
    async fn run(mut self) {
        let mut pause = RETRY / 8;
        loop {
            self.read().await;
            tokio::time::sleep(pause).await;
            pause = RETRY.min(pause * 2);
        }
    }

    async fn read(&mut self) -> Option<()> {
        let (Self { pods, records, cell: CellId { group, name }, since }, mut splitter) = (self, Splitter::default());
        let function = pods.catalog.functions.get(&group.namespace, group.function.as_ref()?)?;
        let home = pods.placement.home_of(group);
        let container = state::first_container(pods.pods.get(home, name)?.as_ref()).map(Into::into);
        let params =
            LogParams { container, follow: true, timestamps: true, since_time: Some(*since), ..LogParams::default() };
        let (api, known, mut is_new) = (pods.api(home), *since, true);
        let mut output = std::pin::pin!(api.log_stream(name, &params).await.ok()?);
        let mut buffer = vec![0; READ_BYTES];
        loop {
            let (length, mut lines) = (output.read(&mut buffer).await.ok().filter(|&length| length > 0)?, Vec::new());
            splitter.feed(&buffer[..length], |mut text| {
                // The later parts of a long line have no time.
                if let Some((time, rest)) =
                    text.split_once(' ').and_then(|(time, rest)| Some((time.parse().ok()?, rest)))
                {
                    (text, is_new, *since) = (rest, time > known, Timestamp::now().min(time).max(*since));
                }
                lines.extend(
                    is_new.then(|| Line { time: *since, ..Line::now(function.uid(), Stream::Stdout, None, text) }),
                );
            });
            records.journal.write(Owner::new(&group.namespace, &group.tenant_uid), lines);
            tokio::time::sleep(PAUSE).await;
        }
    }
}
