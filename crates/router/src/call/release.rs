//! A function's release command, as one call to an instance that has all that the function's own have.

use meitner_resources::RELEASE_TIMEOUT;
use meitner_telemetry::RequestId;
use meitner_wire::{Failure, FailureKind, Frame, Kind, Native, Revision};

use crate::table::Placement;
use crate::{Router, Target};

const MAX_CAUSE_BYTES: usize = 2000;

impl Router {
    /// A failure of the command is of the kind `Load`.
    pub async fn release(&self, target: &Target, command: &str) -> Result<(), Failure> {
        let usual = target.placement()?;
        let revision: Revision =
            serde_json::from_slice(&usual.revision).map_err(|error| FailureKind::Unavailable.because(error))?;
        // A Procfile means nothing to a tenant's own image.
        if revision.specialization.is_some() {
            return Ok(());
        }
        let server = revision.native.as_ref().and_then(Native::server_command).map(Into::into);
        let revision = Revision {
            native: Some(Native::Release { command: command.into(), server }),
            // So that the agent does not take it for the function's new code, and stop the instances of the old.
            version: "release".into(),
            idle_ms: 0,
            once: false,
            ..revision
        };
        let placement = Placement::new(usual.group.clone(), &revision, RELEASE_TIMEOUT);
        let mut head = placement.head();
        head.line(RequestId::random().to_string()).line("POST").line("/");

        let mut call = self.directory.open(&placement).await?;
        call.begin(Frame { head: head.finish(), last: true, ..Frame::new(Kind::Call, 0) }).await;
        match call.reply().await {
            Ok(_) => Ok(()),
            Err(failure)
                if matches!(failure.kind, FailureKind::Unavailable | FailureKind::Overloaded) || call.is_cut_off() =>
            {
                Err(failure)
            }
            Err(failure) => {
                Err(FailureKind::Load
                    .because(format!("its release command failed: {:.MAX_CAUSE_BYTES$}", failure.message)))
            }
        }
    }
}
