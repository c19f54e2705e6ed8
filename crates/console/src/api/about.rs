//! What runs: the platform's version, and the tenant's cells.

use axum::Json;
use meitner_cells::CellId;
use serde::Serialize;
use utoipa::ToSchema;

use super::extract::Caller;
use crate::stamp;

#[derive(Serialize, ToSchema)]
pub struct Version {
    version: &'static str,
    /// By the platform's clock.
    time: String,
}

impl Version {
    pub async fn now() -> Json<Self> {
        Json(Self { version: env!("CARGO_PKG_VERSION"), time: stamp(jiff::Timestamp::now()) })
    }
}

#[derive(Serialize, ToSchema)]
pub struct Cell {
    name: String,
    namespace: String,
    executor: &'static str,
    /// Empty for a container function's.
    environment: String,
    /// The function that has it to itself.
    function: Option<String>,
    /// Null if it runs the tenant's own image.
    language: Option<&'static str>,
}

/// Tell the platform's version and time
#[utoipa::path(get, path = "/version", operation_id = "get_version", responses((status = 200, description = "Done", body = Version)))]
pub async fn version(_: Caller) -> Json<Version> {
    Version::now().await
}

/// List the cells that are up, but for those of builds and checks
#[utoipa::path(get, path = "/cells", operation_id = "list_cells", responses((status = 200, description = "Done", body = Vec<Cell>)))]
pub async fn cells(Caller { platform, tenant }: Caller) -> Json<Vec<Cell>> {
    let mut cells = platform.router.cells_of(&tenant.uid);
    cells.retain(|cell| !cell.group.is_job() && cell.group.namespace == tenant.name);
    cells.sort_by(|a, b| a.name.cmp(&b.name));
    let describe = |CellId { group, name }| Cell {
        name,
        executor: group.executor().name(),
        environment: group.environment().unwrap_or_default().into(),
        function: group.function().map(Into::into),
        language: group.language().map(|language| language.name()),
        namespace: group.namespace,
    };
    Json(cells.into_iter().map(describe).collect())
}
