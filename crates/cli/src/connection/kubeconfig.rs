//! Finding the user's cluster.

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::global::variable;
use crate::{Error, Result, fail};

/// That of the kubeconfig or, in a pod that has none, the pod's own cluster.
pub async fn load(context: Option<String>) -> Result<Config> {
    let kubeconfig = match Kubeconfig::read() {
        Ok(kubeconfig) => kubeconfig,
        // The parser's own message quotes the file, and so perhaps a token.
        Err(KubeconfigError::Parse(error)) => {
            let line = error.location().map(|location| format!(", at line {}", location.line())).unwrap_or_default();
            fail!("the kubeconfig is not valid YAML, or not a kubeconfig{line}; mend it, or set KUBECONFIG to another");
        }
        Err(error) => {
            // One that was named and is missing must not give way to the pod's own cluster.
            let is_named = context.is_some() || variable("KUBECONFIG").is_some();
            if !is_named && let Ok(config) = Config::incluster() {
                return Ok(config);
            }
            let problem = if context.is_some() { "there is" } else { "not logged in, and there is" };
            fail!(
                "{problem} no kubeconfig ({error}); \
                 run `meitner login URL`, set MEITNER_URL and MEITNER_TOKEN, or set KUBECONFIG"
            );
        }
    };
    let options = KubeConfigOptions { context, ..Default::default() };
    Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| {
        Error::failed(format!("cannot use the kubeconfig: {error}; choose a context with --kube-context"))
    })
}
