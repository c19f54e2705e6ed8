//! Which batches of lines agents have handed in, so that one whose answer was lost is not taken again.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use meitner_wire::logs::BatchId;
use parking_lot::Mutex;

/// A tenant can make up senders. It then forgets only its own.
const SENDERS_OF_TENANT: usize = 256;
const KEPT: Duration = Duration::from_secs(3600);

/// By the tenant's UID: when it last sent, and each sender's latest batch, the latest last.
#[derive(Default)]
pub struct Receipts(Mutex<HashMap<String, (Instant, VecDeque<BatchId>)>>);

impl Receipts {
    /// Notes the batch, and says whether it comes for the first time.
    pub(crate) fn is_new(&self, tenant: &str, batch: BatchId) -> bool {
        let mut tenants = self.0.lock();
        if !tenants.contains_key(tenant) {
            tenants.retain(|_, (heard_at, _)| heard_at.elapsed() < KEPT);
        }
        let (heard_at, batches) = tenants.entry(tenant.into()).or_insert_with(|| (Instant::now(), VecDeque::new()));
        if batches.iter().any(|taken| taken.sender == batch.sender && taken.number >= batch.number) {
            return false;
        }
        batches.retain(|taken| taken.sender != batch.sender);
        if batches.len() == SENDERS_OF_TENANT {
            batches.pop_front();
        }
        batches.push_back(batch);
        *heard_at = Instant::now();
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_new_once_whatever_other_tenants_send() {
        let receipts = Receipts::default();
        let send = |tenant, sender: &str, number| receipts.is_new(tenant, BatchId { sender: sender.into(), number });
        assert!(send("ada", "cell", 1) && !send("ada", "cell", 1) && send("ada", "cell", 2) && !send("ada", "cell", 1));
        assert!(send("bob", "cell", 9) && (0..1000).all(|number| send("bob", &number.to_string(), 1)));
        assert!(!send("ada", "cell", 2) && send("ada", "cell", 3));
        assert_eq!(receipts.0.lock()["bob"].1.len(), SENDERS_OF_TENANT);
    }
}
