//! Stands in for an OpenTelemetry collector, and decodes what it is sent with the protocol's own definitions.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use prost::Message;
use serde_json::{Value, json};

use super::{mock, wait_for};

pub struct Collector {
    pub address: SocketAddr,
    spans: Arc<Mutex<Vec<Value>>>,
}

impl Collector {
    pub fn start(address: IpAddr) -> Self {
        let spans = Arc::<Mutex<Vec<_>>>::default();
        let received = spans.clone();
        let address = mock::serve(address, move |asked| {
            if asked.path != "/v1/traces" || asked.headers["content-type"] != "application/x-protobuf" {
                return (404, "text/plain", Vec::new());
            }
            received.lock().unwrap().extend(decode(&asked));
            (200, "application/x-protobuf", Vec::new())
        });
        Self { address, spans }
    }

    /// Each is one object, with its attributes and its resource's, and the request's headers as `header.<name>`.
    pub fn spans(&self) -> Vec<Value> {
        self.spans.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn span(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        wait_for("a span", || self.spans().into_iter().find(&is_wanted))
    }
}

fn decode(asked: &mock::Asked) -> Vec<Value> {
    let mut flat = Vec::new();
    for batch in ExportTraceServiceRequest::decode(&*asked.body).unwrap().resource_spans {
        for span in batch.scope_spans.iter().flat_map(|scope| &scope.spans) {
            let mut fields = json!({
                "name": span.name, "kind": span.kind().as_str_name(), "status": span.status.as_ref().unwrap().code().as_str_name(),
                "trace": hex::encode(&span.trace_id), "id": hex::encode(&span.span_id), "parent": hex::encode(&span.parent_span_id),
            });
            for attribute in batch.resource.as_ref().unwrap().attributes.iter().chain(&span.attributes) {
                fields[&attribute.key] = match attribute.value.clone().unwrap().value.unwrap() {
                    Any::StringValue(text) => text.into(),
                    Any::IntValue(number) => number.into(),
                    Any::BoolValue(flag) => flag.into(),
                    other => panic!("{other:?}"),
                };
            }
            for (name, value) in asked.headers.iter() {
                fields[format!("header.{name}")] = json!(value);
            }
            flat.push(fields);
        }
    }
    flat
}
