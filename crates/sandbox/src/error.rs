use std::io;

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("cannot {step}: {cause}")]
    Step { step: String, cause: io::Error },
    /// In the words of the keeper or of `pasta`.
    #[error("{0}")]
    Reported(String),
    #[error(
        "this host cannot keep tenants apart:\n  - {}\nMend that, or accept it with --allow-weak-sandbox",
        .0.join("\n  - ")
    )]
    TooWeak(Vec<String>),
}

pub type Result<T, E = SandboxError> = std::result::Result<T, E>;

/// Names the step that a system call belongs to.
pub trait Step<T> {
    fn to(self, step: impl ToString) -> Result<T>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn to(self, step: impl ToString) -> Result<T> {
        self.map_err(|cause| SandboxError::Step { step: step.to_string(), cause: cause.into() })
    }
}
