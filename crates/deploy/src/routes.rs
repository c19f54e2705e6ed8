//! Which route a function has, and which it may have.

use std::sync::Arc;

use meitner_api::functions::Step;
use meitner_resources::admission::Admissible;
use meitner_resources::{
    Function, HTTPTrigger, Interface, NextRoute, Object, RouteChange, annotations, rules, starter,
};
use meitner_router::{relative_route, split_prefix};
use meitner_store::{Catalog, Id, StoreError, Write};
use meitner_tenancy::{Tenant, route_prefix};
use uuid::Uuid;

use crate::{Result, RouteError};

#[derive(Clone)]
pub struct Routes {
    catalog: Catalog,
}

/// A change to a function's route that is to be staged.
pub(crate) struct RouteUpdate {
    /// `None` if the function has no trigger.
    stored: Option<Arc<HTTPTrigger>>,
    pub next: NextRoute,
}

/// The trigger that a function gets when nothing is said about its route.
pub fn default_trigger(namespace: &str, function: &str) -> HTTPTrigger {
    let path = match route_prefix(namespace) {
        Some(prefix) => format!("/{prefix}/{function}"),
        None => format!("/{function}"),
    };
    starter::trigger(namespace, function, path)
}

impl Routes {
    pub(crate) fn new(catalog: Catalog) -> Self {
        Self { catalog }
    }

    /// All that call the function by its name, placeholders too.
    pub(crate) fn triggers_of(&self, namespace: &str, function: &str) -> Vec<Arc<HTTPTrigger>> {
        let mut triggers = self.catalog.http_triggers.list(namespace);
        triggers.retain(|trigger| trigger.spec.functionref.name == function);
        triggers
    }

    /// The trigger that a change of the function's route goes to: the one that was made with it, or else another that
    /// calls it, or else a placeholder.
    pub fn trigger_to_change(&self, namespace: &str, function: &str) -> Option<Arc<HTTPTrigger>> {
        let own_name = starter::trigger_name(function);
        let triggers = self.triggers_of(namespace, function).into_iter();
        triggers.min_by_key(|trigger| (starter::is_placeholder(trigger), trigger.name() != own_name))
    }

    /// The trigger that is the function's route.
    pub fn of(&self, namespace: &str, function: &str) -> Option<Arc<HTTPTrigger>> {
        self.trigger_to_change(namespace, function).filter(|trigger| !starter::is_placeholder(trigger))
    }

    /// What a change starts from: the stored trigger, or the default where there is none or only a placeholder.
    pub fn base(stored: Option<&HTTPTrigger>, namespace: &str, function: &str) -> HTTPTrigger {
        let default = default_trigger(namespace, function);
        match stored {
            Some(stored) if starter::is_placeholder(stored) => HTTPTrigger { spec: default.spec, ..stored.clone() },
            Some(stored) => stored.clone(),
            None => default,
        }
    }

    /// Adds what an app needs of its route: the paths below it, and if its methods were never chosen, all of them.
    pub fn suit(change: &mut RouteChange, tenant: &Tenant, interface: Interface, has_default_methods: bool) {
        if !interface.is_app() {
            return;
        }
        change.covers_subpaths = !tenant.policy().has_own_prefix();
        if has_default_methods && change.methods.is_none() {
            change.methods = Some(starter::APP_METHODS.map(String::from).into());
        }
    }

    /// For a tenant with a prefix: the route is one that it may have, and no other of its triggers has it.
    pub fn check(&self, trigger: &HTTPTrigger) -> Result<(), RouteError> {
        let namespace = trigger.namespace();
        let path = trigger.spec.path();
        // Only a whole object can bring a template, and has been checked as one.
        if !path.contains('{') {
            rules::route(path)?;
        }
        if split_prefix(path).is_some_and(|(prefix, _)| Some(prefix) != route_prefix(namespace)) {
            return Err(RouteError::ForeignPrefix);
        }
        let has_the_route = |other: &Arc<HTTPTrigger>| {
            other.name() != trigger.name()
                && relative_route(namespace, other.spec.path()) == relative_route(namespace, path)
        };
        match self.catalog.http_triggers.list(namespace).into_iter().find(has_the_route) {
            Some(holder) => {
                Err(RouteError::Taken { path: path.into(), function: holder.spec.functionref.name.clone() })
            }
            None => Ok(()),
        }
    }

    /// A function's trigger as a deploy makes it, if the function may have that.
    pub(crate) fn changed(
        &self,
        tenant: &Tenant,
        function: &str,
        stored: Option<&HTTPTrigger>,
        change: &RouteChange,
    ) -> Result<HTTPTrigger, RouteError> {
        let mut trigger = Self::base(stored, &tenant.name, function);
        change.apply(&mut trigger)?;
        trigger.check()?;
        if stored.is_some_and(|stored| stored.spec == trigger.spec) {
            return Ok(trigger);
        }
        self.check_clash(function, &trigger)?;
        let keeps_its_path = stored.is_some_and(|stored| stored.spec.path() == trigger.spec.path());
        if tenant.policy().has_own_prefix() && !keeps_its_path {
            self.check(&trigger)?;
        }
        Ok(trigger)
    }

    /// No other function's trigger has its name, or answers the same requests.
    fn check_clash(&self, function: &str, trigger: &HTTPTrigger) -> Result<(), RouteError> {
        let answers_the_same = |other: &HTTPTrigger| {
            other.spec.path() == trigger.spec.path()
                && other.spec.host() == trigger.spec.host()
                && other.spec.all_methods().any(|method| trigger.spec.all_methods().any(|own| own == method))
        };
        let clashes = |other: &Arc<HTTPTrigger>| {
            other.spec.functionref.name != function && (other.name() == trigger.name() || answers_the_same(other))
        };
        match self.catalog.http_triggers.list(trigger.namespace()).into_iter().find(clashes) {
            Some(other) => Err(RouteError::Clash(other.name().into())),
            None => Ok(()),
        }
    }

    /// What must be staged for a function to get this change. `None` if its route is like that already.
    pub(crate) fn update(
        &self,
        tenant: &Tenant,
        function: &Function,
        change: RouteChange,
    ) -> Result<Option<RouteUpdate>, RouteError> {
        let stored = self.trigger_to_change(&tenant.name, function.name());
        let changed = self.changed(tenant, function.name(), stored.as_deref(), &change)?;
        if stored
            .as_ref()
            .is_some_and(|stored| stored.spec == changed.spec && stored.is_public() == changed.is_public())
        {
            return Ok(None);
        }
        let id = Uuid::new_v4().simple().to_string();
        Ok(Some(RouteUpdate { stored, next: NextRoute { id, function_version: function.content_version(), change } }))
    }

    /// The function's trigger on which the change with this id is staged.
    pub(crate) fn staged(&self, function: &Function, id: &str) -> Option<(Arc<HTTPTrigger>, NextRoute)> {
        self.triggers_of(function.namespace(), function.name()).into_iter().find_map(|trigger| {
            // Whatever is malformed is not what was staged.
            let next = NextRoute::of(&trigger).ok()??;
            (next.id == id).then_some((trigger, next))
        })
    }
}

impl RouteUpdate {
    pub fn trigger_name(&self, function: &Function) -> String {
        match &self.stored {
            Some(stored) => stored.name().into(),
            None => starter::trigger_name(function.name()),
        }
    }

    pub fn needs_a_new_trigger(&self) -> bool {
        self.stored.is_none()
    }

    /// Stages it, for a user to write.
    pub fn into_step(self, function: &Function) -> Step {
        match self.stored {
            Some(stored) => {
                Step::StageRoute { trigger: stored.name().into(), version: stored.content_version(), next: self.next }
            }
            None => Step::CreateTrigger(starter::placeholder(function.namespace(), function.name(), &self.next).into()),
        }
    }

    /// Stages it, for the console to write. Others may have changed the trigger during a trial, so it is read again.
    pub fn to_write(&self, routes: &Routes, function: &Function) -> Result<Write> {
        let Some(stored) = &self.stored else {
            return Ok(Write::create(&starter::placeholder(function.namespace(), function.name(), &self.next))?);
        };
        let current = routes.catalog.http_triggers.get(stored.namespace(), stored.name());
        let current = current.ok_or_else(|| StoreError::Conflict(Id::of(stored.as_ref())))?;
        let mut trigger = Arc::unwrap_or_clone(current);
        self.next.stage_on(&mut trigger);
        Ok(Write::replace(&trigger)?)
    }
}

/// The trigger without the change that was staged on it.
pub(crate) fn unstaged(mut trigger: HTTPTrigger) -> HTTPTrigger {
    trigger.set_annotation(annotations::NEXT, None);
    trigger
}
