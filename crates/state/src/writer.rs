//! Makes transactions durable. Those that arrive while a tenant's last write is under way share its next one.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use meitner_ledger::keys::KeyId;
use tokio::sync::oneshot;

use crate::operation::{Conditions, Transaction};
use crate::{Outcome, StateError, TenantState};

/// Every tenant's writes may wait for one, so it is kept short.
const MAX_WRITE_BYTES: u64 = 1 << 20;
const MAX_WRITE_OPERATIONS: usize = 256;

type Answer = Result<Vec<Outcome>, StateError>;

#[derive(Default)]
pub struct Backlog {
    waiting: VecDeque<(Arc<Transaction>, oneshot::Sender<Answer>)>,
    has_writer: bool,
}

impl Backlog {
    /// The transactions for the next write. With none, the writer must end.
    fn take_batch(&mut self) -> (Vec<Arc<Transaction>>, Vec<oneshot::Sender<Answer>>) {
        let mut bytes = 0;
        let mut operations = 0;
        let fitting = self.waiting.iter().take_while(|(transaction, _)| {
            let has_room = bytes < MAX_WRITE_BYTES && operations < MAX_WRITE_OPERATIONS;
            bytes += transaction.operations.iter().map(|it| it.bytes_read() + it.bytes_written()).sum::<u64>();
            operations += transaction.operations.len();
            has_room
        });
        let count = fitting.count();
        self.has_writer = count > 0;
        self.waiting.drain(..count).unzip()
    }
}

impl TenantState {
    /// Returns once the outcome is durable.
    pub(crate) async fn commit(self: &Arc<Self>, transaction: Arc<Transaction>) -> Answer {
        let (answer, answered) = oneshot::channel();
        let needs_writer = {
            let mut backlog = self.backlog.lock();
            backlog.waiting.push_back((transaction, answer));
            !std::mem::replace(&mut backlog.has_writer, true)
        };
        if needs_writer {
            // A task, because the others must not depend on this caller's staying.
            tokio::spawn(self.clone().write_backlog());
        }
        answered.await.map_err(|error| StateError::Unavailable(error.to_string()))?
    }

    async fn write_backlog(self: Arc<Self>) {
        loop {
            let (transactions, senders) = self.backlog.lock().take_batch();
            if transactions.is_empty() {
                return;
            }
            let mut answers = self.write(transactions).await.map(Vec::into_iter);
            for sender in senders {
                let answer = match &mut answers {
                    Ok(answers) => answers.next(),
                    Err(error) => Some(Err(error.clone())),
                };
                answer.map(|answer| sender.send(answer));
            }
        }
    }

    async fn write(&self, transactions: Vec<Arc<Transaction>>) -> Result<Vec<Answer>, StateError> {
        let mut wanted = HashMap::<KeyId, u64>::new();
        for transaction in &transactions {
            for operation in &transaction.operations {
                let bytes = wanted.entry(transaction.id_of(&operation.key)).or_default();
                *bytes = operation.bytes_read().max(*bytes);
            }
        }
        let (ledger, tenants) = (self.ledger.clone(), self.tenants.clone());
        let quota_bytes = tenants.quota_bytes(&self.namespace);
        let written = self.ledger.change_keys(&self.uid, wanted.into_iter().collect(), move |draft| {
            // Only now, because the wait for the lock may have been long.
            let conditions = Conditions { now: ledger.now(), earliest_now: tenants.earliest_now(), quota_bytes };
            transactions.iter().map(|transaction| transaction.apply(draft, conditions)).collect()
        });
        Ok(written.await?)
    }
}
