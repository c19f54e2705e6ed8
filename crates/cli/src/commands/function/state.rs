//! `meitner fn state`: keys and values.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::{ArgGroup, Args, Subcommand};
use http::Method;
use meitner_api::invocations::Count;
use meitner_api::keys::{KeyPage, KeyToDelete, Keyspace, ListedKey, NewValue, StoredKey, WrittenKey};
use meitner_resources::quantity::Size;
use meitner_resources::{Function, check_keyspace};

use crate::commands::common::{cells, text};
use crate::connection::{Connection, Request};
use crate::output::{self, Output};
use crate::{Error, Global, Result, examples, pack};

const PAGE_KEYS: usize = 1000;

#[derive(Subcommand)]
pub enum Command {
    /// Print a key's value
    #[command(after_help = examples!["fn state get --name shop --key user:7", "fn state get --keyspace carts --key 7 -o json"])]
    Get {
        #[command(flatten)]
        key: Key,
        #[command(flatten)]
        output: Output,
    },
    /// Give a key a value. The module meitner reads values as JSON, so a text needs its quotes
    #[command(group = ArgGroup::new("content").required(true), after_help = examples![
        "fn state set --name shop --key user:7 --value '{\"name\": \"x\"}' --ttl 1h",
        "fn state set --name shop --key logo --from-file logo.png --if-version 0",
    ])]
    Set {
        #[command(flatten)]
        key: Key,
        /// The value
        #[arg(long, group = "content", allow_hyphen_values = true)]
        value: Option<String>,
        /// Or a file whose bytes are the value; - is standard input
        #[arg(long, group = "content", value_name = "FILE")]
        from_file: Option<PathBuf>,
        /// How long until it expires, such as 90s or 7d; 0 is never [default: the function's, or never]
        #[arg(long, value_name = "TIME")]
        ttl: Option<String>,
        /// Only if it has this version; 0 if it must be absent
        #[arg(long, value_name = "VERSION")]
        if_version: Option<u64>,
    },
    /// Delete a key
    #[command(after_help = examples!["fn state delete --name shop --key user:7"])]
    Delete {
        #[command(flatten)]
        key: Key,
        /// Only if it has this version
        #[arg(long, value_name = "VERSION")]
        if_version: Option<u64>,
    },
    /// List keys, in the order of their bytes
    #[command(after_help = examples!["fn state list --name shop --prefix user:"])]
    List {
        #[command(flatten)]
        whose: Whose,
        /// Only those that start with this
        #[arg(long, allow_hyphen_values = true)]
        prefix: Option<String>,
        /// How many [default: all]
        #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
        limit: Option<u32>,
        #[command(flatten)]
        output: Output,
    },
    /// List the keyspaces, also those that deleted functions have left
    #[command(after_help = examples!["fn state keyspaces"])]
    Keyspaces(Output),
    /// Delete all keys of a keyspace
    #[command(after_help = examples!["fn state clear --keyspace carts"])]
    Clear {
        /// The keyspace. Several functions may share it
        #[arg(long, value_name = "NAME")]
        keyspace: String,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Whose {
    /// The function
    #[arg(long)]
    name: Option<String>,
    /// Or the keyspace
    #[arg(long, value_name = "NAME")]
    keyspace: Option<String>,
}

#[derive(Args)]
pub struct Key {
    #[command(flatten)]
    whose: Whose,
    /// The key
    #[arg(long, allow_hyphen_values = true)]
    key: String,
}

impl Whose {
    async fn path(self, connection: &Connection) -> Result<String> {
        match self.name {
            Some(name) => path_of(connection.get::<Function>(&name).await?.keyspace()),
            None => path_of(&self.keyspace.unwrap_or_default()),
        }
    }
}

fn path_of(keyspace: &str) -> Result<String> {
    check_keyspace(keyspace)?;
    Ok(format!("/keyspaces/{keyspace}"))
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        let connection = &global.connect().await?;
        match self {
            Self::Get { key: Key { whose, key }, output } => {
                let request = Request::get(whose.path(connection).await? + "/value").query("key", Some(key));
                let stored: StoredKey = connection.api(request).await?.json().await?;
                output.show(&stored, || match &stored.value_base64 {
                    Some(encoded) => output::content(&BASE64_STANDARD.decode(encoded).map_err(Error::failed)?),
                    None => output::content(text(&stored.value).as_bytes()),
                })
            }
            Self::Set { key: Key { whose, key }, value, from_file, ttl, if_version } => {
                let file = from_file.as_deref().map(|file| if file == "-" { Path::new("/dev/stdin") } else { file });
                let value_base64 = file.map(pack::read).transpose()?.map(|bytes| BASE64_STANDARD.encode(bytes));
                let request = Request::new(Method::POST, whose.path(connection).await? + "/set");
                let request = request.json(&NewValue { key, value, value_base64, ttl, if_version })?;
                let WrittenKey { key, version } = connection.api(request).await?.json().await?;
                output::done(format_args!("Key '{key}' set, at version {version}"));
                Ok(())
            }
            Self::Delete { key: Key { whose, key }, if_version } => {
                let request = Request::new(Method::POST, whose.path(connection).await? + "/delete");
                connection.api(request.json(&KeyToDelete { key: key.clone(), if_version })?).await?;
                output::done(format_args!("Key '{key}' deleted"));
                Ok(())
            }
            Self::List { whose, prefix, limit, output } => {
                let request = Request::get(whose.path(connection).await? + "/keys").query("prefix", prefix);
                let keys = list(connection, request, limit.map_or(usize::MAX, |limit| limit as usize)).await?;
                let row = |key: &ListedKey| cells![key.key, key.version, key.bytes, text(&key.expires_at)];
                output.show(&keys, || output::table(&["KEY", "VERSION", "BYTES", "EXPIRES"], keys.iter().map(row)))
            }
            Self::Keyspaces(output) => {
                let all: Vec<Keyspace> = connection.api(Request::get("/keyspaces")).await?.json().await?;
                let row = |it: &Keyspace| cells![it.name, it.keys, Size(it.bytes), it.functions.join(",")];
                output.show(&all, || output::table(&["NAME", "KEYS", "SIZE", "FUNCTIONS"], all.iter().map(row)))
            }
            Self::Clear { keyspace } => {
                let Count { count } =
                    connection.api(Request::new(Method::DELETE, path_of(&keyspace)?)).await?.json().await?;
                output::done(format_args!("{count} key{} deleted", if count == 1 { "" } else { "s" }));
                Ok(())
            }
        }
    }
}

async fn list(connection: &Connection, request: Request, limit: usize) -> Result<Vec<ListedKey>> {
    let mut keys = Vec::new();
    let mut cursor = None;
    loop {
        let request = request.clone().query("cursor", cursor).query("limit", Some(PAGE_KEYS.min(limit - keys.len())));
        let page: KeyPage = connection.api(request).await?.json().await?;
        keys.extend(page.keys);
        cursor = page.cursor;
        if cursor.is_none() || keys.len() >= limit {
            return Ok(keys);
        }
    }
}
