use std::sync::Arc;

use async_trait::async_trait;
use meitner_kubernetes::Routers;
use meitner_triggers::{CountError, Counters};
use meitner_wire::traffic::{Count, Traffic};

use super::consoles::Consoles;

/// Requests come to the routers, and to the consoles' `/fn`.
pub struct AllCounters {
    pub routers: Arc<Routers>,
    pub consoles: Consoles,
}

#[async_trait]
impl Counters for AllCounters {
    async fn count(&self, traffic: &Traffic) -> Result<Vec<Count>, CountError> {
        let (mut counts, of_consoles) = tokio::try_join!(self.routers.count(traffic), self.consoles.count(traffic))?;
        counts.extend(of_consoles);
        Ok(counts)
    }
}
