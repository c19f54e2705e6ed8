//! Loading a function without calling it.

use bytes::Bytes;
use futures::future::join_all;
use meitner_wire::{Failure, FailureKind, Frame, Keep, Kind};

use crate::link::Call;
use crate::table::Placement;
use crate::{Router, Target};

impl Router {
    /// Loads it in one of its cells, which is started if need be.
    pub async fn load(&self, target: &Target) -> Result<(), Failure> {
        let outcome = async {
            let placement = target.placement()?;
            load_by(self.directory.open(placement).await?, placement, None).await.map(drop)
        };
        let outcome = outcome.await;
        if outcome.as_ref().err().is_none_or(|failure| failure.kind == FailureKind::Load) {
            target.note_load(outcome.clone());
            self.sight_trial(target, outcome.as_ref().err());
        }
        outcome.inspect(|()| self.register(target))
    }

    /// Whether [`Self::keep`] has a cell to go to.
    pub fn has_cell_for(&self, target: &Target) -> bool {
        target.placement().is_ok_and(|placement| !placement.spends_cell && self.directory.has_one_of(&placement.group))
    }

    /// Has the cells that are up [keep](Keep) so many instances, and says how many are loaded. With 0 it only finds out
    /// whether the function loads. It starts no cell.
    pub async fn keep(&self, target: &Target, instances: u32) -> Result<u32, Failure> {
        let placement = target.placement()?;
        let is_one_in_each = placement.group.is_claimed() || placement.group.is_deployed();
        let (cells, in_each) = if is_one_in_each { (instances.max(1), instances.min(1)) } else { (1, instances) };
        let calls = self.directory.open_on_some(placement, cells as usize).await;
        let keep = Some(Keep { instances: in_each });
        let outcomes = join_all(calls.into_iter().map(|call| load_by(call, placement, keep))).await;
        let loaded = outcomes.iter().flatten().map(|&serving| serving.min(in_each)).reduce(u32::saturating_add);
        let failure = outcomes.into_iter().find_map(Result::err);
        loaded.ok_or_else(|| failure.unwrap_or_else(|| FailureKind::Unavailable.because("it has no cell")))
    }
}

/// Says how many instances the cell has that are loaded.
async fn load_by(mut call: Call, placement: &Placement, keep: Option<Keep>) -> Result<u32, Failure> {
    let body = keep.map_or(Bytes::new(), |keep| serde_json::json!(keep).to_string().into());
    call.begin(Frame { head: placement.head().finish(), body, ..Frame::new(Kind::Load, 0) }).await;
    match call.reply().await {
        Ok(reply) => Ok(serde_json::from_slice(&reply.head).unwrap_or(1)),
        // A cell that has been stopped meanwhile says nothing of the code.
        Err(failure) if keep.is_some() && call.is_cut_off() => Err(FailureKind::Unavailable.because(failure)),
        Err(failure) if matches!(failure.kind, FailureKind::Crash | FailureKind::OutOfMemory) => {
            Err(FailureKind::Load.because(failure))
        }
        Err(failure) => Err(failure),
    }
}
