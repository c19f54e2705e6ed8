//! Who holds how much memory for answers, who gets some next, and who gives way. It has no I/O and no clock.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

pub const TENANT_BYTES: u64 = 64 << 20;
const ALL_BYTES: u64 = 256 << 20;
/// No answer has to give way sooner. One that is being read has usually been sent by then.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Accounts {
    /// By holder, in the order of asking.
    entries: HashMap<String, Vec<Entry>>,
    last_id: u64,
}

/// What the owner of an entry hears of it.
#[derive(Clone)]
pub struct Ticket {
    id: u64,
    holder: String,
    pub granted: CancellationToken,
    /// It is to let go of its memory. That counts until it has.
    pub revoked: CancellationToken,
}

struct Entry {
    ticket: Ticket,
    bytes: u64,
    /// `None` while it waits.
    granted_at: Option<Instant>,
}

impl Entry {
    fn is_revoked(&self) -> bool {
        self.ticket.revoked.is_cancelled()
    }
}

fn held<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> u64 {
    entries.into_iter().filter(|entry| entry.granted_at.is_some()).map(|entry| entry.bytes).sum()
}

impl Accounts {
    /// An entry for more than a tenant may have is granted when the tenant has no other.
    pub fn ask(&mut self, holder: &str, bytes: u64, now: Instant) -> Ticket {
        self.last_id += 1;
        let ticket = Ticket {
            id: self.last_id,
            holder: holder.into(),
            granted: CancellationToken::new(),
            revoked: CancellationToken::new(),
        };
        let entry = Entry { ticket: ticket.clone(), bytes: bytes.min(TENANT_BYTES), granted_at: None };
        self.entries.entry(holder.into()).or_default().push(entry);
        self.settle(now);
        ticket
    }

    /// For an answer that has been made, and whose size is known.
    pub fn resize(&mut self, ticket: &Ticket, bytes: u64, now: Instant) {
        let mut entries = self.entries.get_mut(&ticket.holder).into_iter().flatten();
        if let Some(entry) = entries.find(|entry| entry.ticket.id == ticket.id) {
            entry.bytes = bytes;
        }
        self.settle(now);
    }

    pub fn release(&mut self, ticket: &Ticket, now: Instant) {
        if let Some(entries) = self.entries.get_mut(&ticket.holder) {
            entries.retain(|entry| entry.ticket.id != ticket.id);
            if entries.is_empty() {
                self.entries.remove(&ticket.holder);
            }
        }
        self.settle(now);
    }

    /// Grants what fits, first to whoever holds least, so that no flood of entries keeps another's waiting.
    pub fn settle(&mut self, now: Instant) {
        loop {
            let total = held(self.entries.values().flatten());
            let waiting = self.entries.values_mut().filter_map(|entries| {
                let own = held(entries.iter());
                let first = entries.iter_mut().find(|entry| entry.granted_at.is_none())?;
                (own + first.bytes <= TENANT_BYTES).then_some((own, first))
            });
            let Some((own, next)) = waiting.min_by_key(|(own, entry)| (*own, entry.ticket.id)) else { return };
            let lacking = (total + next.bytes).saturating_sub(ALL_BYTES);
            if lacking > 0 {
                return self.make_way(lacking, own, now);
            }
            next.granted_at = Some(now);
            next.ticket.granted.cancel();
        }
    }

    /// Revokes the oldest entries of those who hold most, if that is more than the asker's `own`.
    fn make_way(&self, lacking: u64, own: u64, now: Instant) {
        let is_old = |entry: &Entry| entry.granted_at.is_some_and(|since| now.duration_since(since) >= GRACE);
        while held(self.entries.values().flatten().filter(|entry| entry.is_revoked())) < lacking {
            let candidates = self.entries.values().filter_map(|entries| {
                let staying = || entries.iter().filter(|entry| !entry.is_revoked());
                Some((held(staying()), staying().find(|entry| is_old(entry))?))
            });
            match candidates.max_by_key(|(bytes, _)| *bytes) {
                Some((bytes, oldest)) if bytes > own => oldest.ticket.revoked.cancel(),
                _ => return,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HALF: u64 = TENANT_BYTES / 2;

    fn granted<const N: usize>(tickets: [&Ticket; N]) -> [bool; N] {
        tickets.map(|ticket| ticket.granted.is_cancelled())
    }

    #[test]
    fn a_tenant_waits_for_its_own_answers_and_nobody_else_does() {
        let mut accounts = Accounts::default();
        let now = Instant::now();
        let [first, second, third] = [HALF; 3].map(|bytes| accounts.ask("a", bytes, now));
        let other = accounts.ask("b", u64::MAX, now);
        accounts.settle(now + GRACE);
        assert_eq!(granted([&first, &second, &third, &other]), [true, true, false, true]);
        assert!(!first.revoked.is_cancelled());

        accounts.resize(&first, 1, now);
        assert_eq!(granted([&third]), [false]);
        accounts.release(&first, now);
        assert_eq!(granted([&third]), [true]);
        for ticket in [second, third, other] {
            accounts.release(&ticket, now);
        }
        assert!(accounts.entries.is_empty());
    }

    #[test]
    fn when_all_is_taken_the_largest_holder_gives_way_to_the_smallest() {
        let mut accounts = Accounts::default();
        let now = Instant::now();
        let mut hogs = vec![accounts.ask("largest", HALF, now), accounts.ask("largest", HALF, now)];
        hogs.extend(["b", "c", "d", "e", "f", "g"].map(|holder| accounts.ask(holder, HALF, now)));
        let greedy = accounts.ask("b", HALF, now);
        let modest = accounts.ask("modest", HALF, now);
        let revoked = || Vec::from_iter((0..hogs.len()).filter(|&index| hogs[index].revoked.is_cancelled()));
        assert_eq!(revoked(), [0; 0]);

        accounts.settle(now + GRACE);
        accounts.settle(now + GRACE);
        assert_eq!((revoked(), granted([&greedy, &modest])), (vec![0], [false, false]));
        accounts.release(&hogs[0], now + GRACE);
        assert_eq!((revoked(), granted([&greedy, &modest])), (vec![0], [false, true]));
    }
}
