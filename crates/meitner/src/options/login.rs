use std::time::Duration;

use anyhow::Context;
use clap::Args;
use clap::builder::BoolishValueParser;
use meitner_resources::rules;
use meitner_router::Login;

use super::duration;

#[derive(Args)]
#[command(next_help_heading = "Login on the router's ports")]
pub struct LoginOptions {
    /// Make every call to the router's ports need a token from the login path
    #[arg(long, env = "MEITNER_LOGIN", value_parser = BoolishValueParser::new())]
    login: bool,
    /// Where tokens are given out
    #[arg(long, env = "MEITNER_LOGIN_PATH", default_value = "/auth/login", value_parser = path, value_name = "PATH")]
    login_path: String,
    /// The one account's name
    #[arg(long, env = "AUTH_USERNAME", default_value = "admin", value_name = "NAME")]
    login_username: String,
    /// Its password
    #[arg(long, env = "AUTH_PASSWORD", hide_env_values = true, value_name = "TEXT")]
    login_password: Option<String>,
    /// The secret that signs tokens
    #[arg(long, env = "JWT_SIGNING_KEY", hide_env_values = true, value_name = "TEXT")]
    login_key: Option<String>,
    /// How long a token lasts
    #[arg(long, env = "MEITNER_LOGIN_LIFETIME", default_value = "2m", value_parser = duration, value_name = "TIME")]
    login_lifetime: Duration,
    /// The `iss` claim of tokens
    #[arg(long, env = "MEITNER_LOGIN_ISSUER", default_value = "fission", value_name = "TEXT")]
    login_issuer: String,
}

fn path(text: &str) -> Result<String, rules::Invalid> {
    rules::route(text).map(|()| text.into())
}

impl LoginOptions {
    pub fn login(&self) -> anyhow::Result<Option<Login>> {
        if !self.login {
            return Ok(None);
        }
        let given = |secret: &Option<String>| secret.clone().filter(|secret| !secret.is_empty());
        let needs = "--login needs AUTH_PASSWORD and JWT_SIGNING_KEY";
        Ok(Some(Login {
            path: self.login_path.clone(),
            username: self.login_username.clone(),
            password: given(&self.login_password).context(needs)?,
            signing_key: given(&self.login_key).context(needs)?,
            issuer: self.login_issuer.clone(),
            lifetime: self.login_lifetime,
        }))
    }
}
