use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::whole::Whole;
use crate::Result;
use crate::api::conditions::IfMatch;
use crate::api::extract::{Caller, Name};

#[derive(Serialize, ToSchema)]
pub struct DeletedFunction {
    deleted: bool,
    name: String,
    package: String,
}

/// Delete a function, with its triggers and packages
#[utoipa::path(delete, path = "/functions/{name}", operation_id = "delete_function", params(("name" = String, Path)), responses((status = 200, description = "Done", body = DeletedFunction)))]
pub async fn delete(caller: Caller, Name(name): Name, condition: IfMatch) -> Result<Json<DeletedFunction>> {
    let _alone = caller.lock().await?;
    let Whole { function, .. } = Whole::matching(&caller, &name, &condition).await?;
    caller.platform.delete_function(&function).await?;
    Ok(Json(DeletedFunction { deleted: true, name, package: function.spec.package_name().into() }))
}
