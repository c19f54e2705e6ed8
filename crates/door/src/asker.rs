//! Which function makes a request, and which keys it has.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use meitner_cells::Scope;
use meitner_resources::{Function, FunctionSpec, KeyLimits, Object};
use meitner_state::Keys;
use meitner_tenancy::{SUSPENDED, is_suspended};
use meitner_wire::door::{Code, FUNCTION};

use crate::{Cell, Door, Result, bad_request};

/// The router that has sent the call may be ahead of this console's catalog.
const CATCH_UP: Duration = Duration::from_secs(3);
const FISSION_NAMESPACE: &str = "x-fission-state-namespace";
const FISSION_KEYSPACE: &str = "x-fission-state-keyspace";

pub struct Asker {
    pub function: Arc<Function>,
    keyspace: String,
    limits: KeyLimits,
}

impl Asker {
    /// The whole name of a function or a topic that it asks for.
    pub fn completed(&self, name: &str) -> String {
        let suffix = self.function.suffix();
        format!("{}{suffix}", name.strip_suffix(suffix).unwrap_or(name))
    }
}

/// What the agent says.
struct Claim<'a> {
    function: &'a str,
    uid: &'a str,
    /// Empty for the latest code.
    version: &'a str,
    keyspace: &'a str,
}

impl<'a> Claim<'a> {
    fn parse(header: &'a HeaderValue) -> Option<Self> {
        let mut fields = header.to_str().ok()?.split(' ');
        Some(Self { function: fields.next()?, uid: fields.next()?, version: fields.next()?, keyspace: fields.next()? })
    }
}

impl Door {
    pub(crate) async fn identify(&self, cell: &Cell, headers: &mut HeaderMap) -> Result<Asker> {
        let header = headers.remove(FUNCTION);
        let claim =
            header.as_ref().and_then(Claim::parse).ok_or_else(|| bad_request("the request names no function"))?;
        let namespace = self.catalog.namespaces.get("", &cell.namespace).filter(|it| it.uid() == cell.tenant_uid);
        match namespace.filter(|_| self.router.table.tenant(&cell.namespace).is_some()) {
            None => return Err(Code::Forbidden.because("its namespace is no longer a tenant").into()),
            Some(namespace) if is_suspended(&namespace) => return Err(Code::Forbidden.because(SUSPENDED).into()),
            Some(_) => {}
        }

        let functions = &self.catalog.functions;
        let find = |function: Option<Arc<Function>>| {
            let function = function?;
            Some(Asker { limits: self.limits_of(cell, &claim, &function)?, keyspace: claim.keyspace.into(), function })
        };
        if let Some(asker) = find(functions.get(&cell.namespace, claim.function)) {
            return Ok(asker);
        }
        let _place = cell.room.take_place()?;
        let fits = |function: Option<&Function>| function.is_some_and(|it| self.limits_of(cell, &claim, it).is_some());
        let arrival = tokio::time::timeout(CATCH_UP, functions.wait_for(&cell.namespace, claim.function, fits));
        let gone = || Code::Forbidden.because("the function has been deleted, or no longer has this keyspace").into();
        find(Box::pin(arrival).await.ok().flatten()).ok_or_else(gone)
    }

    /// `None` unless the function has that keyspace in some code that this cell may be running.
    fn limits_of(&self, cell: &Cell, claim: &Claim<'_>, function: &Function) -> Option<KeyLimits> {
        if function.uid() != claim.uid {
            return None;
        }
        let of_spec = |spec: &FunctionSpec| {
            let has_it = spec.named_keyspace().unwrap_or(claim.function) == claim.keyspace;
            (has_it && cell.scope.covers(claim.function, spec)).then(|| spec.key_limits())
        };
        let version = self.catalog.versions.get(&cell.namespace, claim.version).filter(|it| it.is_of(function));
        version
            .and_then(|version| of_spec(&version.spec.snapshot))
            .or_else(|| of_spec(&function.spec))
            .or_else(|| of_spec(&function.staged()?.spec))
            // Its last calls may still be running.
            .or_else(|| self.catalog.versions_of(function).iter().find_map(|it| of_spec(&it.spec.snapshot)))
            // Code on trial is stored nowhere. This cell could claim to be any function.
            .or_else(|| (cell.scope == Scope::Tenant).then(KeyLimits::default))
    }

    /// A client of Fission's says which keyspace it means, and must not be given another without a word.
    pub(crate) async fn open_keys(&self, cell: &Cell, asker: &Asker, headers: &HeaderMap) -> Result<Keys> {
        for (name, own) in [(FISSION_NAMESPACE, &cell.namespace), (FISSION_KEYSPACE, &asker.keyspace)] {
            if headers.get(name).is_some_and(|given| given != own) {
                return Err(Code::Forbidden.because(format!("{name} must be {own}, or left out")).into());
            }
        }
        Ok(self.state.open((&cell.namespace, &cell.tenant_uid), &asker.keyspace, asker.limits).await?)
    }
}
