//! The archives, the ledger and the counts of calls, for a role in another process.

use std::sync::Arc;

use axum::Json;
use axum::extract::{DefaultBodyLimit, Path, RawQuery, State};
use axum::routing::post;
use bytes::Bytes;
use meitner_api::ErrorCode;
use meitner_archives::Digest;
use meitner_artifacts::ArtifactError;
use meitner_ledger::{QueueTrigger, Runs};
use meitner_records::{Pages, Sink};
use meitner_resources::{ArchiveUrl, Object, labels};
use meitner_router::Registrar;
use meitner_store::Stamp;
use meitner_tenancy::{Tenant, is_barred, is_suspended};
use meitner_wire::logs::BatchId;
use meitner_wire::traffic::Traffic;

use crate::records::logs::sound;
use crate::registrar::Desk;
use crate::{ApiError, Platform, Result, Routes};

type Served = State<Arc<Platform>>;

pub fn routes() -> Routes {
    let put = async |State(platform): Served, Path(tenant): Path<String>, content: Bytes| {
        platform.archives.put(&tenant, content).await.map(|digest| digest.to_string()).map_err(ApiError::from)
    };
    let get = async |State(platform): Served, Path((tenant, digest)): Path<(String, String)>| {
        let digest = Digest::parse(&digest).ok_or_else(|| ApiError::bad_request("the digest is malformed"))?;
        let found = platform.archives.get(&tenant, &digest).await?;
        found.ok_or_else(|| ApiError::new(ErrorCode::Gone, "there is no such archive"))
    };
    let fetch = async |State(platform): Served,
                       Path(tenant): Path<String>,
                       Json(link): Json<(String, Option<String>)>| {
        let fetched = platform.archives.fetch(&tenant, ArchiveUrl { url: &link.0, sha256: link.1.as_deref() }).await;
        fetched.map_err(|error| match error {
            ArtifactError::InheritedTooLarge { .. } | ArtifactError::Url(_) => ApiError::new(ErrorCode::Gone, error),
            _ => error.into(),
        })
    };
    let claim = async |State(platform): Served, Json(claim)| answer(platform.ledger.claim(claim).await);
    let finish =
        async |State(platform): Served, Json((trigger, run))| answer(platform.ledger.finish(trigger, run).await);
    let runs =
        async |State(platform): Served, Json((trigger, limit))| answer(platform.ledger.runs(trigger, limit).await);
    let count =
        async |State(platform): Served, Json(traffic): Json<Traffic>| Json(platform.router.table.count(&traffic));
    let lines = async |State(platform): Served, RawQuery(query): RawQuery, Json(pages): Json<Pages>| {
        let pages: Pages = pages.into_iter().map(|(owner, lines)| (owner, sound(lines).collect())).collect();
        let batch = query.as_deref().and_then(BatchId::of_query);
        platform.add_lines(&pages, batch.as_ref()).await.map_err(ApiError::unavailable)
    };
    let rewind =
        async |State(platform): Served, Json((trigger, now))| answer(platform.ledger.rewind(trigger, now).await);
    let usage =
        async |State(platform): Served, Json(batch)| platform.store_usage(&batch).await.map_err(ApiError::unavailable);
    let enqueue = async |State(platform): Served, Json(call)| Json(Desk(platform).enqueue(call).await);
    let register = async |State(platform): Served, Json(deploy)| Json(Desk(platform).register(deploy).await);
    Routes::new()
        .route("/calls", post(enqueue))
        .route("/deploys", post(register))
        .route("/lines", post(lines))
        .route("/usage", post(usage))
        .route("/reach", post(reach))
        .route("/count", post(count))
        .route("/archives/{tenant}", post(put))
        .route("/archives/{tenant}/{digest}", post(get))
        .route("/links/{tenant}", post(fetch))
        .route("/runs/claim", post(claim))
        .route("/runs/finish", post(finish))
        .route("/runs/rewind", post(rewind))
        .route("/runs", post(runs))
        .route("/first-uid", post(first_uid))
        .layer(DefaultBodyLimit::disable())
}

async fn first_uid(State(platform): Served, Json(trigger): Json<QueueTrigger>) -> Result<Json<String>> {
    let entered = platform.custody.enter_tenant(&trigger.namespace).await?.filter(|it| it.uid() == trigger.tenant);
    entered.ok_or_else(|| ApiError::unavailable("the console has not seen the tenant yet"))?;
    answer(platform.ledger.first_uid(trigger).await)
}

/// Answers when this console would serve a request as one that comes after these changes.
async fn reach(State(platform): Served, Json(stamps): Json<Vec<Stamp>>) {
    platform.catalog.reach(&stamps).await;
    // The router learns of a tenant, and of its suspension, from the registry, which is a step behind the catalog.
    for namespace in stamps.iter().filter_map(|stamp| platform.catalog.namespaces.get("", stamp.home())) {
        if namespace.label(labels::MANAGED) == Some("true")
            && namespace.metadata.deletion_timestamp.is_none()
            && !is_barred(&namespace)
        {
            let agrees = |tenant: &Tenant| tenant.is_suspended == is_suspended(&namespace);
            platform.router.table.serves_such(namespace.name(), agrees).await;
        }
    }
}

fn answer<T>(outcome: meitner_ledger::Result<T>) -> Result<Json<T>> {
    outcome.map(Json).map_err(ApiError::unavailable)
}
