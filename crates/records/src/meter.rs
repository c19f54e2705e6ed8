//! Usage that is not stored yet. Counting a call takes only its own function's lock.

use std::sync::Arc;

use jiff::Timestamp;
use meitner_wire::usage::{Amounts, Record};
use parking_lot::Mutex;

use crate::Owner;

/// The accounts that have something to report. It keeps them, so a function's last calls outlive it.
#[derive(Default)]
pub struct Meter(Mutex<Vec<Arc<Account>>>);

/// What one function uses, or what one tenant's cells do.
pub struct Account {
    pub owner: Owner,
    function: Option<FunctionId>,
    unreported: Mutex<Option<Unreported>>,
    meter: Arc<Meter>,
}

struct FunctionId {
    name: String,
    uid: String,
}

struct Unreported {
    /// When the first of it was counted.
    since: Timestamp,
    amounts: Amounts,
}

impl Meter {
    /// For a function with this name and UID, or with none for a tenant's cells.
    pub fn account(self: &Arc<Self>, owner: Owner, function: Option<(&str, &str)>) -> Arc<Account> {
        let function = function.map(|(name, uid)| FunctionId { name: name.into(), uid: uid.into() });
        Arc::new(Account { owner, function, unreported: Mutex::default(), meter: self.clone() })
    }

    pub(crate) fn take(&self) -> Vec<Record> {
        let accounts = std::mem::take(&mut *self.0.lock());
        accounts.iter().filter_map(|account| account.take()).collect()
    }
}

impl Account {
    pub fn add(self: &Arc<Self>, amounts: Amounts) {
        let mut unreported = self.unreported.lock();
        match &mut *unreported {
            Some(unreported) => unreported.amounts += amounts,
            None => {
                *unreported = Some(Unreported { since: Timestamp::now(), amounts });
                self.meter.0.lock().push(self.clone());
            }
        }
    }

    fn take(&self) -> Option<Record> {
        let Unreported { since, amounts } = self.unreported.lock().take()?;
        Some(Record {
            start: since,
            namespace: self.owner.namespace.clone(),
            tenant: self.owner.uid.clone(),
            function: self.function.as_ref().map(|function| function.name.clone()),
            function_uid: self.function.as_ref().map(|function| function.uid.clone()),
            amounts,
        })
    }
}
