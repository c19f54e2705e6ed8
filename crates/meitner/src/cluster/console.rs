use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use axum::Json;
use axum::extract::Request;
use axum::response::IntoResponse;
use clap::Args;
use http::{HeaderMap, StatusCode};
use meitner_archives::Folder;
use meitner_console::{Console, Platform};
use meitner_kubernetes::{Pods, Unproven};
use meitner_router::HttpError;
use meitner_tenancy::Standing;
use meitner_wire::{CellIdentity, IDENTITY_PATH, Key};

use super::role::{self, Role};
use crate::http::Servers;
use crate::options::{Calls, Quotas, SignIn};

const PORT: u16 = 8080;
pub const INTERNAL_PORT: u16 = 8081;

#[derive(Args)]
pub struct Options {
    /// Where archives are kept
    #[arg(long, env = "MEITNER_DATA_DIR", value_name = "FOLDER")]
    data_dir: PathBuf,
    #[command(flatten)]
    role: role::Options,
    #[command(flatten)]
    sign_in: SignIn,
    #[command(flatten)]
    calls: Calls,
    #[command(flatten)]
    quotas: Quotas,
}

pub async fn serve(options: Options) -> anyhow::Result<()> {
    let archives = Folder::open(options.data_dir.join("archives")).context("cannot open the folder of archives")?;
    let role = Role::connect(options.role).await?;
    let (router, pods) = role.router(&options.calls)?;
    let settings = meitner_console::Settings {
        demo_tenants: options.sign_in.demo_tenants(),
        quota: options.quotas.quota(),
        missing_languages: Default::default(),
    };
    let platform = Platform {
        catalog: role.catalog.clone(),
        standing: Box::new(Standing::written_on),
        router: router.clone(),
        archives: Arc::new(archives),
        key: role.key.clone(),
        settings,
        locks: Default::default(),
    };
    role.serve_calls(&router, &pods, |servers| {
        let console = Arc::new(Console::start(platform));
        let (internal, pods, key) = (console.clone(), pods.clone(), role.key.clone());
        // It is not drained: calls that are finishing may still need their code.
        Servers::default().serve(role.listen(INTERNAL_PORT)?, |request: Request| async move {
            match request.uri().path() {
                IDENTITY_PATH => identify(&pods, &key, request.into_parts().0.headers).await.into_response(),
                _ => internal.serve_internal(request).await,
            }
        });
        servers.serve(role.listen(PORT)?, |request| async move { console.serve(request).await });
        Ok(())
    })
    .await
}

async fn identify(pods: &Pods, key: &Key, headers: HeaderMap) -> Result<Json<CellIdentity>, HttpError> {
    match pods.identify(meitner_console::bearer(&headers).unwrap_or_default()).await {
        Ok(cell) => Ok(Json(cell.identity(key))),
        Err(error @ Unproven::Refused) => Err(HttpError::new(StatusCode::UNAUTHORIZED, error)),
        Err(error @ Unproven::Unchecked(_)) => Err(HttpError::unavailable(error)),
    }
}
