use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Function, Object, Package, PackageReference, annotations};

/// The code that takes over a function once it has been built, and has loaded.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Next {
    pub package: String,
    pub entrypoint: Option<String>,
    /// The variables that change with it; `None` removes one. The others may be changed by someone else meanwhile.
    #[serde(default, alias = "env", skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, Option<String>>,
    /// Why it did not load.
    pub error: Option<String>,
}

impl Next {
    pub fn of(function: &Function) -> Option<Self> {
        serde_json::from_str(function.annotation(annotations::NEXT)?).ok()
    }

    pub fn mark(&self, function: &mut Function) {
        function.annotate(annotations::NEXT, serde_json::json!(self).to_string());
    }

    /// The function as it is with this code.
    pub fn switched(&self, mut function: Function, package: &Package) -> Function {
        function.spec.package.packageref = Some(PackageReference::to(package));
        function.spec.package.function_name = self.entrypoint.clone();
        function.set_annotation(annotations::NEXT, None);
        if !self.variables.is_empty() {
            let mut env = function.env().unwrap_or_default();
            for (name, value) in &self.variables {
                match value {
                    Some(value) => env.insert(name.clone(), value.clone()),
                    None => env.remove(name),
                };
            }
            function.set_env(&env);
        }
        function
    }
}
