//! The process's profiles, at the paths that Go's tools expect.

use std::time::Duration;

use axum::Extension;
use axum::extract::RawQuery;
use meitner_api::ErrorCode;
use meitner_profiles::{CpuError, cpu_profile, heap_profile};
use meitner_router::HttpError;
use tokio::sync::Semaphore;

use crate::{Anonymous, refuse_anonymous};

const DEFAULT_SECONDS: u64 = 30;
const MAX_SECONDS: u64 = 300;

pub async fn cpu(anonymous: Option<Extension<Anonymous>>, RawQuery(query): RawQuery) -> Result<Vec<u8>, HttpError> {
    refuse_anonymous(anonymous)?;
    let given = query.iter().flat_map(|query| query.split('&')).find_map(|pair| pair.strip_prefix("seconds="));
    let seconds = given.map_or(Some(DEFAULT_SECONDS), |text| text.parse().ok());
    let seconds = seconds.filter(|seconds| (1..=MAX_SECONDS).contains(seconds));
    let seconds = seconds.ok_or_else(|| HttpError::bad_request(format!("seconds must be from 1 to {MAX_SECONDS}")))?;
    cpu_profile(Duration::from_secs(seconds)).await.map_err(|error| match error {
        CpuError::Busy => HttpError::new(ErrorCode::Conflict, error),
        CpuError::Failed(_) => HttpError::new(ErrorCode::Internal, error),
    })
}

pub async fn heap(anonymous: Option<Extension<Anonymous>>) -> Result<Vec<u8>, HttpError> {
    /// Each reads the program's symbols into memory.
    static TURN: Semaphore = Semaphore::const_new(1);

    refuse_anonymous(anonymous)?;
    let _turn = TURN.acquire().await;
    tokio::task::spawn_blocking(heap_profile).await.map_err(|error| HttpError::new(ErrorCode::Internal, error))
}
