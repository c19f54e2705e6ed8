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
    /// Its name and UID.
    function: Option<(String, String)>,
    /// With the time of the first of them.
    amounts: Mutex<Option<(Timestamp, Amounts)>>,
    meter: Arc<Meter>,
}

impl Meter {
    /// For a function with this name and UID, or with none for a tenant's cells.
    pub fn account(self: &Arc<Self>, owner: Owner, function: Option<(&str, &str)>) -> Arc<Account> {
        let function = function.map(|(name, uid)| (name.into(), uid.into()));
        Arc::new(Account { owner, function, amounts: Mutex::default(), meter: self.clone() })
    }

    pub(crate) fn take(&self) -> Vec<Record> {
        let record = |account: Arc<Account>| {
            let ((start, amounts), Owner { namespace, uid }) = (account.amounts.lock().take()?, account.owner.clone());
            let (function, function_uid) = account.function.clone().unzip();
            Some(Record { start, namespace, tenant: uid, function, function_uid, amounts })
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
