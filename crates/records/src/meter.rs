//! Usage that is not stored yet. Counting a call takes only its own function's lock.

use std::sync::Arc;

use jiff::Timestamp;
use meitner_wire::usage::{Amounts, Record};
use parking_lot::Mutex;

use crate::Owner;

/// The accounts that have something to report. It keeps them, so a function's last calls outlive it.
#[derive(Default)]
pub struct Meter(Mutex<Vec<Arc<Account>>>);

pub struct Account {
    pub owner: Owner,
    function: Option<String>,
    /// With the time of the first of them.
    amounts: Mutex<Option<(Timestamp, Amounts)>>,
    meter: Arc<Meter>,
}

impl Meter {
    /// For a function, or with none for a tenant's cells.
    pub fn account(self: &Arc<Self>, owner: Owner, function: Option<&str>) -> Arc<Account> {
        Arc::new(Account { owner, function: function.map(Into::into), amounts: Mutex::default(), meter: self.clone() })
    }

    pub(crate) fn take(&self) -> Vec<Record> {
        let record = |account: Arc<Account>| {
            let ((start, amounts), Owner { namespace, uid }) = (account.amounts.lock().take()?, account.owner.clone());
            Some(Record { start, namespace, tenant: uid, function: account.function.clone(), amounts })
        };
        let accounts = std::mem::take(&mut *self.0.lock());
        accounts.into_iter().filter_map(record).collect()
    }
}

impl Account {
    pub fn add(self: &Arc<Self>, more: Amounts) {
        match &mut *self.amounts.lock() {
            Some((_, amounts)) => *amounts += more,
            none => {
                *none = Some((Timestamp::now(), more));
                self.meter.0.lock().push(self.clone());
            }
        }
    }
}
