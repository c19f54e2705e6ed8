//! Fission's way of making a namespace a tenant.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::admission::Admissible;
use crate::object::resource;
use crate::rules::{self, Invalid};
use crate::{Health, given};

resource! {
    /// Makes a namespace a tenant, for as long as it exists. It is in no namespace itself.
    FissionTenant, "fissiontenants", FissionTenantSpec, Health
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FissionTenantSpec {
    #[schemars(extend("x-kubernetes-validations" = [{ "rule": "self == oldSelf", "message": "it cannot be changed" }]))]
    pub namespace: String,
    /// Has no effect: cells run in the tenant's own namespace.
    pub function_namespace: Option<String>,
    /// Has no effect either.
    pub builder_namespace: Option<String>,
}

impl Admissible for FissionTenant {
    fn check(&self) -> Result<(), Invalid> {
        rules::label("namespace", &self.spec.namespace)
    }

    fn check_name(&self) -> Result<(), Invalid> {
        Ok(())
    }

    fn unheeded(&self) -> Vec<&'static str> {
        let FissionTenantSpec { namespace, function_namespace, builder_namespace } = &self.spec;
        let mut others = [function_namespace, builder_namespace].into_iter().filter_map(given);
        let note =
            "spec.functionNamespace and spec.builderNamespace have no effect: pods run in the tenant's namespace";
        others.any(|other| other != namespace).then_some(note).into_iter().collect()
    }
}
