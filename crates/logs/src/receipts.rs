//! Which batches of lines agents have handed in, so that one whose answer was lost is not taken again. A console
//! knows its own at once. They reach the ledger with the lines, for other consoles and for its successor.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use meitner_ledger::{Ledger, Result};
use meitner_wire::logs::BatchId;
use parking_lot::Mutex;

/// A tenant can make up senders. It then forgets only its own.
const SENDERS_OF_TENANT: usize = 256;
const KEPT: Duration = Duration::from_secs(3600);

/// By the tenant's UID.
#[derive(Default)]
pub struct Receipts(Mutex<HashMap<String, TenantReceipts>>);

struct TenantReceipts {
    heard_at: Instant,
    /// One for each sender, of its latest batch. The sender that was heard last is last.
    receipts: VecDeque<Receipt>,
}

struct Receipt {
    batch: BatchId,
    is_in_ledger: bool,
}

impl Receipts {
    /// Notes the batch, and says whether it comes for the first time. Only one that `is_resent` costs a read.
    pub async fn is_new(&self, ledger: &Ledger, tenant: &str, batch: BatchId, is_resent: bool) -> Result<bool> {
        if is_resent && ledger.has_receipt(tenant, &batch).await? {
            return Ok(false);
        }
        let mut tenants = self.0.lock();
        if !tenants.contains_key(tenant) {
            tenants.retain(|_, known| known.heard_at.elapsed() < KEPT);
        }
        let known = tenants
            .entry(tenant.into())
            .or_insert_with(|| TenantReceipts { heard_at: Instant::now(), receipts: VecDeque::new() });
        if let Some(index) = known.receipts.iter().position(|receipt| receipt.batch.sender == batch.sender) {
            if known.receipts[index].batch.number >= batch.number {
                return Ok(false);
            }
            known.receipts.remove(index);
        }
        if known.receipts.len() == SENDERS_OF_TENANT {
            known.receipts.pop_front();
        }
        known.receipts.push_back(Receipt { batch, is_in_ledger: false });
        known.heard_at = Instant::now();
        Ok(true)
    }

    /// Those that the ledger does not have yet.
    pub fn unstored(&self, tenant: &str) -> Vec<BatchId> {
        let tenants = self.0.lock();
        let Some(known) = tenants.get(tenant) else { return Vec::new() };
        known.receipts.iter().filter(|receipt| !receipt.is_in_ledger).map(|receipt| receipt.batch.clone()).collect()
    }

    pub fn note_stored(&self, tenant: &str, stored: &[BatchId]) {
        let mut tenants = self.0.lock();
        let Some(known) = tenants.get_mut(tenant) else { return };
        for receipt in &mut known.receipts {
            receipt.is_in_ledger |= stored.contains(&receipt.batch);
        }
    }
}

#[cfg(test)]
mod tests {
    use meitner_ledger::logs::Addition;

    use super::*;

    #[tokio::test]
    async fn a_batch_is_new_once_to_all_consoles_whatever_other_tenants_send() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::sqlite(&folder.path().join("db")).unwrap();
        let one = Receipts::default();
        let other = Receipts::default();
        let send = async |console: &Receipts, tenant, sender: &str, number| {
            console.is_new(&ledger, tenant, BatchId { sender: sender.into(), number }, true).await.unwrap()
        };
        for (number, is_new) in [(1, true), (1, false), (2, true), (1, false)] {
            assert_eq!(send(&one, "ada", "cell", number).await, is_new);
        }
        for sender in (0..1000).map(|number| number.to_string()).chain(["cell".into()]) {
            assert!(send(&one, "bob", &sender, 9).await);
        }
        assert_eq!(one.unstored("bob").len(), SENDERS_OF_TENANT);
        for tenant in ["ada", "bob"] {
            let receipts = &one.unstored(tenant);
            ledger.add_lines(&[Addition { tenant, lines: &[], kept_bytes: 0, receipts }], None).await.unwrap();
            one.note_stored(tenant, receipts);
            assert_eq!(one.unstored(tenant), []);
        }
        assert!(!send(&other, "ada", "cell", 2).await && send(&other, "ada", "cell", 3).await);
    }
}
