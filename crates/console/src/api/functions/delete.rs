use axum::Json;
use meitner_api::functions::DeletedFunction;

use super::objects::FunctionObjects;
use crate::Result;
use crate::api::Caller;
use crate::request::Name;
use crate::request::conditions::IfMatch;

/// Delete a function, with its triggers and packages
#[utoipa::path(delete, path = "/functions/{name}", operation_id = "delete_function", params(("name" = String, Path)), responses((status = 200, description = "Done", body = DeletedFunction)))]
pub async fn delete(caller: Caller, Name(name): Name, condition: IfMatch) -> Result<Json<DeletedFunction>> {
    let _lock = caller.lock().await?;
    let FunctionObjects { function, .. } = FunctionObjects::matching(&caller, &name, &condition).await?;
    caller.services.deploys.functions.delete(&function).await?;
    Ok(Json(DeletedFunction { deleted: true, name, package: function.spec.package_name().into() }))
}
