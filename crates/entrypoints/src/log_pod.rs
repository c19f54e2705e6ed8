//! The one process of a pod that prints the log of a function in a shared cell.

use std::io::Write;
use std::time::Duration;

use meitner_agent::ConsoleClient;
use meitner_kubernetes::CONSOLE_TOKEN_FILE;
use meitner_process::Shutdown;
use meitner_wire::logs::{OUTPUT_PATH, Output};

use crate::{network, on_one_thread};

/// Each request costs the API server a review of the token.
const PAUSE: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(2);

/// `console` is its internal API, as `host:port`.
pub fn print_log(console: String) -> anyhow::Result<()> {
    on_one_thread(async {
        let mut shutdown = Shutdown::catch_signals()?;
        tokio::select! {
            outcome = follow(ConsoleClient::new(network::outgoing(console))) => outcome,
            stop = shutdown.requested() => Ok(stop?),
        }
    })
}

/// It says nothing of its own, which would pass for the function's.
async fn follow(console: ConsoleClient) -> anyhow::Result<()> {
    let mut after = 0;
    loop {
        // The kubelet renews it.
        let token = std::fs::read_to_string(CONSOLE_TOKEN_FILE)?;
        let Ok(answer) = console.get(&format!("{OUTPUT_PATH}{after}"), token.trim()).await else {
            tokio::time::sleep(AFTER_FAILURE).await;
            continue;
        };
        let Output { lines, cursor } = serde_json::from_slice(&answer)?;
        for line in lines {
            writeln!(std::io::stdout(), "{line}")?;
        }
        after = cursor;
        tokio::time::sleep(PAUSE).await;
    }
}
