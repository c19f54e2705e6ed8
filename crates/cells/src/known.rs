use std::collections::HashMap;

use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::{CellEvent, CellId, CellState};

/// The cells that there are, for any number of watchers.
#[derive(Default)]
pub struct KnownCells(Mutex<State>);

#[derive(Default)]
struct State {
    cells: HashMap<CellId, CellState>,
    is_listed: bool,
    watchers: Vec<mpsc::UnboundedSender<CellEvent>>,
}

impl KnownCells {
    pub fn announce(&self, event: CellEvent) {
        let mut known = self.0.lock();
        match &event {
            CellEvent::Changed(id, CellState::Gone(_)) => {
                known.cells.remove(id);
            }
            CellEvent::Changed(id, state) if known.cells.get(id) == Some(state) => return,
            CellEvent::Changed(id, state) => {
                known.cells.insert(id.clone(), state.clone());
            }
            CellEvent::Listed => known.is_listed = true,
        }
        known.watchers.retain(|watcher| watcher.send(event.clone()).is_ok());
    }

    /// See [`Cells::watch`](crate::Cells::watch).
    pub fn watch(&self) -> BoxStream<'static, CellEvent> {
        let (watcher, mut events) = mpsc::unbounded_channel();
        let mut known = self.0.lock();
        let cells = known.cells.iter().map(|(id, state)| CellEvent::Changed(id.clone(), state.clone()));
        let present: Vec<_> = cells.chain(known.is_listed.then_some(CellEvent::Listed)).collect();
        known.watchers.push(watcher);
        stream::iter(present).chain(stream::poll_fn(move |context| events.poll_recv(context))).boxed()
    }
}
