//! Tells which cell a service account's token belongs to.

use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::PostParams;
use meitner_cells::CellId;

use super::pod::{ACCOUNT, AUDIENCE, JOB_ACCOUNT};
use super::{LoggedFunction, Pods, labels};
use crate::api::{ClusterError, ask};

#[derive(Debug, thiserror::Error)]
pub enum IdentifyError {
    #[error("the token is not that of a cell")]
    Refused,
    #[error("cannot check the cell's token: {0}")]
    Unchecked(#[from] ClusterError),
}

/// The pod that a token was issued to.
struct Bearer<'a> {
    namespace: &'a str,
    pod: &'a str,
}

impl Pods {
    /// The cell that a token was issued to.
    pub async fn identify(&self, token: &str) -> Result<CellId, IdentifyError> {
        labels::cell_of(&self.bearer(token).await?, &self.namespaces).ok_or(IdentifyError::Refused)
    }

    /// The function of the log pod that a token was issued to.
    pub async fn identify_log_pod(&self, token: &str) -> Result<LoggedFunction, IdentifyError> {
        self.logged_by(&self.bearer(token).await?).ok_or(IdentifyError::Refused)
    }

    async fn bearer(&self, token: &str) -> Result<Pod, IdentifyError> {
        let spec = TokenReviewSpec { token: token.to_owned().into(), audiences: Some(vec![AUDIENCE.into()]) };
        let review = TokenReview { spec, ..TokenReview::default() };
        let review = ask(Api::all(self.cluster.client.clone()).create(&PostParams::default(), &review)).await?;
        let bearer = bearer_of(&review).ok_or(IdentifyError::Refused)?;
        ask(self.api(bearer.namespace).get_opt(bearer.pod)).await?.ok_or(IdentifyError::Refused)
    }
}

/// `None` unless the token is valid, is meant for the console, and is of an account that cells run under.
fn bearer_of(review: &TokenReview) -> Option<Bearer<'_>> {
    let status = review.status.as_ref()?;
    let is_for_console = status.audiences.iter().flatten().any(|audience| audience == AUDIENCE);
    if status.authenticated != Some(true) || !is_for_console {
        return None;
    }
    let user = status.user.as_ref()?;
    let (namespace, account) = user.username.as_ref()?.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    let pod = user.extra.as_ref()?.get("authentication.kubernetes.io/pod-name")?.first()?;
    matches!(account, ACCOUNT | JOB_ACCOUNT).then_some(Bearer { namespace, pod })
}
