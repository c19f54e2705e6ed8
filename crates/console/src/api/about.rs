//! What runs: the platform's version, and the tenant's cells.

use axum::Json;
use meitner_api::about::{Cell, Version};
use meitner_api::stamp;
use meitner_cells::CellId;

use super::Caller;

/// Tell the platform's version and time
#[utoipa::path(get, path = "/version", operation_id = "get_version", responses((status = 200, description = "Done", body = Version)))]
pub async fn version(_: Caller) -> Json<Version> {
    version_for_anyone().await
}

pub async fn version_for_anyone() -> Json<Version> {
    Json(Version { version: env!("CARGO_PKG_VERSION").into(), time: stamp(jiff::Timestamp::now()) })
}

/// List the cells that are up, but for those of builds and checks
#[utoipa::path(get, path = "/cells", operation_id = "list_cells", responses((status = 200, description = "Done", body = Vec<Cell>)))]
pub async fn cells(Caller { services, tenant, .. }: Caller) -> Json<Vec<Cell>> {
    let mut cells = services.router.cells_of(&tenant.uid);
    cells.retain(|cell| !cell.group.is_job() && cell.group.namespace == tenant.name);
    cells.sort_by(|a, b| a.name.cmp(&b.name));
    let describe = |CellId { group, name }| Cell {
        name,
        executor: group.executor().name().into(),
        environment: group.environment().unwrap_or_default().into(),
        function: group.function().map(Into::into),
        language: group.language().map(|language| language.name().into()),
        namespace: group.namespace,
    };
    Json(cells.into_iter().map(describe).collect())
}
