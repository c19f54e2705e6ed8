//! Signing in, and how far a tenant has been set up.

use std::collections::BTreeMap;

use meitner_tenancy::{PartName, PartRecord, Phase};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    #[schema(required, value_type = String)]
    pub token: Option<String>,
    /// `prod`, `dev` or `test`: the provider of that name checks a JWT, besides the one that every route asks.
    pub env: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SignedIn {
    pub ok: bool,
    pub env: String,
    pub namespace: String,
    pub email: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub namespace: String,
    pub ready: bool,
    /// By the operator. Its calls and changes get 403.
    pub suspended: bool,
    #[schema(value_type = String)]
    pub phase: Phase,
    pub stages: Vec<Stage>,
    #[schema(value_type = Object)]
    pub parts: BTreeMap<PartName, PartRecord>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Stage {
    pub name: String,
    pub done: bool,
}
