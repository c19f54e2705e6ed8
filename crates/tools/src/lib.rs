//! Functions as tools for agents: MCP over Streamable HTTP, with no sessions. So any console can answer any request,
//! and a list of tools is never out of date.
//!
//! It must not know who is asking. It is given the functions that they may call.

mod result;

use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request};
use http_body_util::Full;
use meitner_resources::{Function, Object, ToolConfig};
use meitner_router::{Delivery, Peer, Router};
use meitner_telemetry::RequestId;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, JsonObject, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

pub const MAX_REQUEST_BYTES: u64 = 1 << 20;
/// Those of the agent's headers that the function gets.
const TRACE_HEADERS: [&str; 2] = ["traceparent", "tracestate"];

/// Answers one request. `tools` are of those that are [offered](meitner_resources::offered_tools).
pub async fn serve(router: Arc<Router>, tools: Vec<Arc<Function>>, request: Request<Bytes>) -> Response {
    let trace =
        TRACE_HEADERS.iter().filter_map(|&name| Some((name.parse().ok()?, request.headers().get(name)?.clone())));
    let toolbox = Arc::new(Toolbox {
        router,
        tools,
        request_id: RequestId::current_or_new(),
        trace: trace.collect(),
        peer: request.extensions().get().copied(),
    });
    // Hosts are checked against DNS rebinding, which gains nothing here: a page would still need the token.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_REQUEST_BYTES as usize);
    let service =
        StreamableHttpService::new(move || Ok(toolbox.clone()), Arc::new(NeverSessionManager::default()), config);
    service.handle(request.map(Full::new)).await.map(Body::new)
}

struct Toolbox {
    router: Arc<Router>,
    tools: Vec<Arc<Function>>,
    request_id: RequestId,
    trace: HeaderMap,
    peer: Option<Peer>,
}

fn describe(function: &Function) -> Option<Tool> {
    let ToolConfig { description, input_schema, .. } = *function.spec.tool.clone()?;
    let any_object = || JsonObject::from_iter([("type".into(), "object".into())]);
    Some(Tool::new(function.tool_name()?.to_owned(), description, input_schema.unwrap_or_else(any_object)))
}

impl Toolbox {
    fn request_with(&self, arguments: JsonObject) -> Request<Body> {
        let json = Value::Object(arguments).to_string();
        let mut headers = self.trace.clone();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(CONTENT_LENGTH, json.len().into());
        let mut request = Request::new(Body::from(json));
        *request.method_mut() = Method::POST;
        *request.headers_mut() = headers;
        self.peer.map(|peer| request.extensions_mut().insert(peer));
        request
    }
}

impl ServerHandler for Toolbox {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("meitner", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().filter_map(|function| describe(function)).collect()))
    }

    async fn call_tool(
        &self,
        asked: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no tool {:.64?}", asked.name), None);
        let function =
            self.tools.iter().find(|function| function.tool_name() == Some(&asked.name)).ok_or_else(unknown)?;
        let target = self.router.table.target(function.namespace(), function.name()).ok_or_else(unknown)?;
        let pin = function.spec.tool.as_deref().and_then(ToolConfig::pin);
        let delivery = Delivery { target: &target, route: "".into(), path: "/", pin: pin.as_ref() };
        let request = self.request_with(asked.arguments.unwrap_or_default());
        let answering = self.request_id.scope(async { result::of(self.router.call(delivery, request).await).await });
        let result = context.ct.run_until_cancelled(answering).await;
        Ok(result.ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))?.into())
    }
}
