//! What stands in the way of objects now, as the parts of one process know it. Their status is made from this.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::Notice;

type Listener = Box<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub struct Troubles {
    board: Mutex<Board>,
    listener: OnceLock<Listener>,
}

#[derive(Default)]
struct Board {
    /// By the object's UID, and then in the order of posting.
    notices: HashMap<String, BTreeMap<u64, Notice>>,
    last_number: u64,
}

/// It stands until this is dropped.
pub struct Trouble {
    troubles: Arc<Troubles>,
    number: u64,
    pub notice: Notice,
}

impl Troubles {
    /// A notice that is no warning says that the object is still on its way.
    #[must_use]
    pub fn post(self: &Arc<Self>, notice: Notice) -> Trouble {
        let mut board = self.board.lock();
        board.last_number += 1;
        let number = board.last_number;
        board.notices.entry(notice.uid.clone()).or_default().insert(number, notice.clone());
        drop(board);
        self.announce(&notice);
        Trouble { troubles: self.clone(), number, notice }
    }

    /// The latest of an object's.
    pub fn of(&self, uid: &str) -> Option<Notice> {
        self.board.lock().notices.get(uid)?.values().next_back().cloned()
    }

    /// Calls `listener` with the namespace of each change. It must be quick, and there can be only one.
    pub fn listen(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        let _ = self.listener.set(Box::new(listener));
    }

    fn announce(&self, notice: &Notice) {
        if let Some(listener) = self.listener.get() {
            listener(&notice.about.namespace);
        }
    }
}

impl Drop for Trouble {
    fn drop(&mut self) {
        let mut board = self.troubles.board.lock();
        if let Some(notices) = board.notices.get_mut(&self.notice.uid) {
            notices.remove(&self.number);
            if notices.is_empty() {
                board.notices.remove(&self.notice.uid);
            }
        }
        drop(board);
        self.troubles.announce(&self.notice);
    }
}
