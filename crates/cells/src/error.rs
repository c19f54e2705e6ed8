use meitner_resources::Language;
use serde::{Deserialize, Serialize};

/// What an agent says as it ends, if its cell was meant for functions with any secrets and cannot keep them apart.
pub const NO_LANDLOCK: &str = "its kernel has no Landlock to keep functions apart";

/// Why a cell cannot be had, or has ended.
///
/// It travels from the controller to routers, so a cause from below is held as text. Callers of the function read it
/// after words such as "the function has no cell to run in:".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum CellError {
    // The controller has started no cell.
    #[error("no function of a tenant uses its environment")]
    NotNeeded,
    #[error("the tenant's quota has no room for another; its quotas of pods, CPU and memory each limit its cells")]
    OverQuota,
    #[error("the namespace is not a tenant")]
    NotATenant,
    #[error("{cause}")]
    NotProvisioned { cause: String },

    // What runs the cells has refused.
    #[error("the server is full: its {bound_by} allows {cells} cells, and all of them are busy")]
    HostFull { bound_by: String, cells: usize },
    #[error("the server is stopping")]
    ShuttingDown,
    #[error("only the controller starts cells")]
    NotTheController,
    #[error("cells of its kind cannot run here")]
    UnsupportedGroup,
    #[error("{0} is not installed on the server")]
    NotInstalled(Language),
    #[error("its Environment asks for {language} {line:.20}, which the operator has not installed")]
    NoSuchVersion { language: Language, line: String },
    #[error("its volume {0:.64} does not exist")]
    NoVolume(String),
    #[error("a host without namespaces cannot take a function's network away")]
    NeedsNamespaces,
    #[error("its function is gone")]
    FunctionGone,
    /// What the tenant's objects ask for is too large, or not allowed.
    #[error("{cause}")]
    Rejected { cause: String },

    // One of the seam's operations has failed.
    #[error("{cause}")]
    Start { cause: String },
    #[error("{cause}")]
    Claim { cause: String },
    #[error("{cause}")]
    Scale { cause: String },
    #[error("{cause}")]
    Stop { cause: String },

    // The cell was asked for, and does not serve.
    #[error("its pod was written, but has not been seen since")]
    NeverSeen,
    #[error("its cell has not started within {seconds} s")]
    StartTimedOut { seconds: u64 },
    #[error("its cell has not started: {cause}")]
    HeldUp { cause: String },
    #[error("its Deployment has no pod that is ready")]
    NoReadyPod,
    /// The controller answers this by splitting the group by secrets.
    #[error("{NO_LANDLOCK}")]
    NoLandlock,
    #[error("{NO_LANDLOCK}, and its Environment cannot be marked: {cause}")]
    Split { cause: String },
    /// The cell has ended unasked, or can never run, as its sandbox or its pod tells it.
    #[error("{0}")]
    Died(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_reaches_a_router_as_the_controller_made_it() {
        let errors = [
            CellError::OverQuota,
            CellError::HostFull { bound_by: "memory".into(), cells: 2 },
            CellError::NotInstalled(Language::Go),
            CellError::Died("it ran out of memory".into()),
        ];
        for error in errors {
            let sent = serde_json::to_string(&error).unwrap();
            assert_eq!(serde_json::from_str::<CellError>(&sent).unwrap(), error);
        }
    }
}
