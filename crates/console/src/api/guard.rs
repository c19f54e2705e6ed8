//! Holds every request to its route's [`Rule`] before any of its body is read, and records the changes that succeed.

use std::sync::Arc;

use axum::extract::{FromRequestParts, MatchedPath, RawPathParams, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::request::Parts;
use jiff::Timestamp;
use meitner_api::ErrorCode;
use meitner_ledger::AuditEntry;
use meitner_membership::Rights;
use meitner_resources::{Namespace, Object};
use meitner_router::Peer;
use meitner_tenancy::{SUSPENDED, is_suspended};

use super::caller::Note;
use super::rules::{Need, Reach, Rule};
use super::{BASE, Caller, Credential, Services};
use crate::presented::Presented;
use crate::{ApiError, Result, audit};

pub async fn guard(State(services): State<Arc<Services>>, request: Request, next: Next) -> Result<Response> {
    let (mut request, body) = request.into_parts();
    let path = request.extensions.get::<MatchedPath>().and_then(|path| path.as_str().strip_prefix(BASE));
    // The layer also wraps the answer to a method that the path does not take.
    let Some(rule) = path.and_then(|path| Rule::of(&request.method, path)) else {
        return Err(crate::request::layers::wrong_method(request.method).await);
    };
    if let Need::Nothing | Need::Identity = rule.need {
        return Ok(next.run(Request::from_parts(request, body)).await);
    }

    let names = RawPathParams::from_request_parts(&mut request, &()).await;
    let caller = identify(services, &mut request, rule, names.as_ref().ok()).await?;
    names.map_err(ApiError::bad_request)?;
    let peer = request.extensions.get().copied();
    request.extensions.insert(caller.clone());
    let response = next.run(Request::from_parts(request, body)).await;
    if response.status().is_success() && !rule.action.is_empty() {
        record(&caller, rule.action, peer).await;
    }
    Ok(response)
}

/// `names` are the variables in its path.
pub async fn identify(
    services: Arc<Services>,
    request: &mut Parts,
    rule: Rule,
    names: Option<&RawPathParams>,
) -> Result<Caller> {
    let names: Vec<_> = names.into_iter().flatten().map(|(_, name)| name).collect();
    let presented = Presented::take(&mut request.headers)?;
    let principal = presented.identify(&services.authenticator, request.extensions.get().copied()).await?;
    let access = services.membership.find_or_create(&principal, presented.tenant.as_deref()).await?;
    admit(&services, &access.namespace, request, rule.works_while_suspended())?;
    authorize(rule, &access.rights, names.first().unwrap_or(&""))?;
    Ok(Caller {
        tenant: services.membership.served(&access.namespace).await?,
        rights: access.rights.clone(),
        credential: Credential::Token(Arc::new((presented, access))),
        note: Arc::new(Some(Note { target: names.join("/"), detail: String::new() }).into()),
        services,
    })
}

/// Counts a request against its tenant's limits. A suspended tenant may only read.
pub fn admit(services: &Services, namespace: &Namespace, request: &Parts, works_while_suspended: bool) -> Result<()> {
    services.limits.admit(namespace.name(), request)?;
    if is_suspended(namespace) && !request.method.is_safe() && !works_while_suspended {
        return Err(ApiError::new(ErrorCode::TenantSuspended, SUSPENDED));
    }
    Ok(())
}

fn authorize(rule: Rule, rights: &Rights, name: &str) -> Result<()> {
    if let Need::AnyOf([first, others @ ..]) = rule.need
        && !others.iter().any(|&other| rights.allows(other))
    {
        rights.check(*first)?;
    }
    match rule.reach {
        Reach::Tenant => Ok(rights.check_whole_tenant()?),
        Reach::Named => Ok(rights.check_function(name)?),
        Reach::Checked => Ok(()),
    }
}

async fn record(caller: &Caller, action: &str, peer: Option<Peer>) {
    let note = caller.note.lock().take();
    let (Some(Note { target, detail }), Ok(access)) = (note, caller.access()) else { return };
    let entry = AuditEntry {
        time: Timestamp::now(),
        actor: access.actor(),
        token: access.principal.api_token().map(|token| token.id.clone()),
        address: peer.map(|peer| peer.address.ip().to_canonical().to_string()),
        action: action.into(),
        target,
        detail,
    };
    audit::record(&caller.services.ledger, &access.namespace, entry).await;
}
