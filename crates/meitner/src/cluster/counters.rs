use std::sync::Arc;

use async_trait::async_trait;
use meitner_console::Remote;
use meitner_kubernetes::Routers;
use meitner_triggers::Counters;
use meitner_wire::traffic::{Count, Traffic};

/// Requests come to the routers, and to the console's `/fn`.
pub struct AllCounters {
    pub routers: Arc<Routers>,
    pub console: Arc<Remote>,
}

#[async_trait]
impl Counters for AllCounters {
    async fn count(&self, traffic: &Traffic) -> Result<Vec<Count>, String> {
        let console = async { self.console.count(traffic).await.map_err(|error| error.to_string()) };
        let (mut counts, of_console) = tokio::try_join!(self.routers.count(traffic), console)?;
        counts.extend(of_console);
        Ok(counts)
    }
}
