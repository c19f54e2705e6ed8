//! `/mcp`. A token sees the tools that it could also invoke.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use meitner_membership::Permission;
use meitner_resources::Object;
use meitner_resources::offered_tools;
use meitner_tools::MAX_REQUEST_BYTES;

use super::rules::{Need, Reach, Rule};
use super::{Caller, Services, guard};
use crate::Result;

const RULE: Rule = Rule { need: Need::AnyOf(&[Permission::Invoke]), reach: Reach::Checked, action: "" };

pub async fn for_token(State(services): State<Arc<Services>>, request: Request) -> Result<Response> {
    let (mut request, body) = request.into_parts();
    let caller = guard::identify(services, &mut request, RULE, None).await?;
    serve(caller, Request::from_parts(request, body)).await
}

pub async fn serve(caller: Caller, request: Request) -> Result<Response> {
    let (request, body) = request.into_parts();
    let body = caller.read_body(body, MAX_REQUEST_BYTES).await?;
    let mut tools = offered_tools(caller.services.catalog.functions.list(&caller.tenant.name));
    tools.retain(|function| caller.rights.reaches(function.name()));
    Ok(meitner_tools::serve(caller.services.router.clone(), tools, Request::from_parts(request, body)).await)
}
