//! Those who wait for a tenant's next lines.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

const FOLLOWERS_OF_TENANT: usize = 32;
/// Lines may come through another console, and then only the ledger knows of them.
const SHARED_LEDGER_POLL: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
#[error("this tenant already follows {FOLLOWERS_OF_TENANT} logs; close one")]
pub struct TooManyFollowers;

/// By the tenant's UID. Each follower holds a receiver.
#[derive(Default)]
pub struct Followers(Mutex<HashMap<String, watch::Sender<()>>>);

impl Followers {
    pub fn subscribe(&self, tenant_uid: &str, is_ledger_shared: bool) -> Result<Subscription, TooManyFollowers> {
        let mut tenants = self.0.lock();
        tenants.retain(|_, sender| sender.receiver_count() > 0);
        let sender = tenants.entry(tenant_uid.into()).or_default();
        if sender.receiver_count() >= FOLLOWERS_OF_TENANT {
            return Err(TooManyFollowers);
        }
        Ok(Subscription { added: sender.subscribe(), is_ledger_shared })
    }

    pub fn wake(&self, tenant_uid: &str) {
        if let Some(sender) = self.0.lock().get(tenant_uid) {
            sender.send_replace(());
        }
    }
}

pub struct Subscription {
    added: watch::Receiver<()>,
    is_ledger_shared: bool,
}

impl Subscription {
    /// Returns when lines may have been added since it last returned, or since it was made.
    pub async fn changed(&mut self) {
        tokio::select! {
            _ = self.added.changed() => {}
            () = tokio::time::sleep(SHARED_LEDGER_POLL), if self.is_ledger_shared => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn is_woken(subscription: &mut Subscription) -> bool {
        tokio::time::timeout(Duration::from_secs(60), subscription.changed()).await.is_ok()
    }

    #[tokio::test(start_paused = true)]
    async fn a_follower_is_woken_by_its_own_tenant_unless_other_consoles_write_too() {
        let followers = Followers::default();
        let mut follower = followers.subscribe("ada", false).unwrap();
        followers.wake("bob");
        assert!(!is_woken(&mut follower).await);

        followers.wake("ada");
        assert!(is_woken(&mut follower).await);
        assert!(!is_woken(&mut follower).await);
        assert!(is_woken(&mut followers.subscribe("ada", true).unwrap()).await);
    }

    #[test]
    fn a_follower_that_leaves_makes_room_for_another() {
        let followers = Followers::default();
        let mut all: Vec<_> = (0..FOLLOWERS_OF_TENANT).map(|_| followers.subscribe("ada", false).unwrap()).collect();
        assert!(followers.subscribe("ada", false).is_err());
        assert!(followers.subscribe("bob", false).is_ok());
        all.pop();
        assert!(followers.subscribe("ada", false).is_ok());
    }
}
