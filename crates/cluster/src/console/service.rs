use std::io;
use std::sync::Arc;

use bytes::Bytes;
use meitner_archives::{ArchiveError, Sources};
use meitner_console::RoleApi;
use meitner_resources::{ArchiveUrl, Object, labels};
use meitner_router::Table;
use meitner_rpc::{Service, WithBytes};
use meitner_store::{Catalog, Stamp};
use meitner_tenancy::{Tenant, is_barred, is_suspended};
use meitner_wire::Keyring;
use meitner_wire::logs::BatchId;

use super::methods::*;
use crate::traffic::{self, Never};

/// What a console answers.
pub fn service(keys: &Keyring, api: RoleApi, catalog: Catalog, table: Arc<Table>) -> Service {
    let archives = api.archives();
    let runs = api.runs();
    let registrar = api.registrar();
    let api = Arc::new(api);
    traffic::serve_counts(Service::new(keys), &table)
        .method(PutArchive, &archives, put_archive)
        .method(GetArchive, &archives, get_archive)
        .method(FetchArchive, &archives, fetch_archive)
        .method(PullImage, &archives, pull_image)
        .method(FindLost, &archives, async |archives, named| {
            archives.lost(&named.tenant, named.archives).await.map_err(archive_error)
        })
        .method(ClaimTick, &runs, async |runs, claim| Ok(runs.claim(claim).await?))
        .method(FinishRun, &runs, async |runs, finished| Ok(runs.finish(finished.trigger, finished.run).await?))
        .method(ListRuns, &runs, async |runs, latest| Ok(runs.runs(latest.trigger, latest.limit).await?))
        .method(RewindRuns, &runs, async |runs, rewind| Ok(runs.rewind(rewind.trigger, rewind.now).await?))
        .method(FirstUid, &api, async |api, trigger| Ok(api.first_uid(trigger).await?))
        .method(EnqueueCall, &registrar, async |registrar, call| registrar.enqueue(call).await)
        .method(RegisterDeploy, &registrar, async |registrar, deploy| registrar.register(deploy).await)
        .method(StoreLines, &api, store_lines)
        .method(StoreUsage, &api, async |api, batch| api.store_usage(&batch).await.map_err(not_stored))
        .method(CatchUp, &Arc::new(Views { catalog, table }), catch_up)
}

async fn put_archive(archives: Arc<dyn Sources>, new: WithBytes<NewArchive>) -> Result<HexDigest, ArchiveError> {
    archives.put(&new.fields.tenant, new.bytes).await.map(HexDigest).map_err(archive_error)
}

async fn get_archive(archives: Arc<dyn Sources>, stored: StoredArchive) -> Result<WithBytes<Presence>, ArchiveError> {
    match archives.get(&stored.tenant, &stored.digest.0).await.map_err(archive_error)? {
        Some(bytes) => Ok(WithBytes { fields: Presence::Found, bytes }),
        None => Ok(WithBytes { fields: Presence::Missing, bytes: Bytes::new() }),
    }
}

async fn fetch_archive(archives: Arc<dyn Sources>, linked: LinkedArchive) -> Result<WithBytes, ArchiveError> {
    let link = ArchiveUrl { url: &linked.url, sha256: linked.sha256.as_deref() };
    Ok(archives.fetch(&linked.tenant, link).await.map_err(archive_error)?.into())
}

async fn pull_image(archives: Arc<dyn Sources>, wanted: WantedImage) -> Result<HexDigest, ArchiveError> {
    archives.pull(&wanted.tenant, &wanted.namespace, &wanted.image).await.map(HexDigest).map_err(archive_error)
}

fn archive_error(error: io::Error) -> ArchiveError {
    match error.kind() {
        io::ErrorKind::NotFound => ArchiveError::NotFound(error.to_string()),
        io::ErrorKind::QuotaExceeded => ArchiveError::QuotaExceeded(error.to_string()),
        _ => ArchiveError::unavailable(error),
    }
}

async fn store_lines(api: Arc<RoleApi>, batch: LineBatch) -> Result<(), LedgerFailure> {
    let id = BatchId { sender: batch.sender, number: batch.number };
    api.store_lines(batch.pages, &id).await.map_err(not_stored)
}

fn not_stored(error: io::Error) -> LedgerFailure {
    LedgerFailure::Unavailable(error.to_string())
}

/// This console's copies of the store.
struct Views {
    catalog: Catalog,
    table: Arc<Table>,
}

async fn catch_up(views: Arc<Views>, stamps: Vec<Stamp>) -> Result<(), Never> {
    views.catalog.reach(&stamps).await;
    // The router learns of a tenant, and of its suspension, from the registry, which is a step behind the catalog.
    for stamp in &stamps {
        if let Some(namespace) = views.catalog.namespaces.get("", stamp.enclosing_namespace())
            && namespace.label(labels::MANAGED) == Some("true")
            && namespace.metadata.deletion_timestamp.is_none()
            && !is_barred(&namespace)
        {
            let agrees = |tenant: &Tenant| tenant.is_suspended == is_suspended(&namespace);
            views.table.serves_such(namespace.name(), agrees).await;
        }
    }
    Ok(())
}
