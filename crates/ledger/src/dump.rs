//! A whole ledger as a stream of rows, which a ledger of either engine can take in.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use crate::database::{VERSION, Value};
use crate::{Ledger, LedgerError, Result, sql};

/// All but `installation`: a ledger that takes a dump in stays its own installation's.
pub(crate) const TABLES: [&str; 21] = [
    "actions",
    "audit",
    "bars",
    "invocations",
    "keys",
    "keyspaces",
    "log_ends",
    "log_lines",
    "log_names",
    "log_receipts",
    "objects",
    "released_archives",
    "runs",
    "sessions",
    "set_aside",
    "subjects",
    "tenants",
    "tokens",
    "topic_events",
    "usage",
    "usage_senders",
];
/// A batch ends with the row that takes it past this.
const BATCH_BYTES: usize = 256 * 1024;
/// What a number or a null is counted for.
const SMALL_VALUE_BYTES: usize = 16;
/// Room for a batch that ends with the largest queued call.
const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    /// The first piece: the version of the schema.
    Version(usize),
    Rows(Batch),
    /// Without it, the dump has broken off.
    End,
}

#[derive(Deserialize, Serialize)]
pub struct Batch {
    table: String,
    columns: Vec<String>,
    pub(crate) rows: Vec<Vec<Value>>,
}

impl Ledger {
    pub async fn dump(&self, pieces: mpsc::Sender<Piece>) -> Result<()> {
        pieces.send(Piece::Version(VERSION)).await?;
        self.database.dump(pieces.clone()).await?;
        Ok(pieces.send(Piece::End).await?)
    }

    /// Takes in all of a dump, or nothing. The ledger must be [unused](Self::is_unused).
    pub async fn load(&self, mut pieces: mpsc::Receiver<Piece>) -> Result<()> {
        match pieces.recv().await {
            Some(Piece::Version(VERSION)) => self.database.load(pieces).await,
            Some(Piece::Version(other)) => {
                let cause =
                    format!("it has schema version {VERSION}, and the dump {other}; use one release at both ends");
                Err(LedgerError::Unusable(cause.into()))
            }
            _ => Err(broke_off()),
        }
    }

    /// Whether no tenant has any record in it, and the operator has done nothing.
    pub async fn is_unused(&self) -> Result<bool> {
        let any_record =
            "SELECT id FROM installation WHERE EXISTS (SELECT 1 FROM tokens) OR EXISTS (SELECT 1 FROM log_names)
            OR EXISTS (SELECT 1 FROM invocations) OR EXISTS (SELECT 1 FROM usage) OR EXISTS (SELECT 1 FROM actions)
            OR EXISTS (SELECT 1 FROM keyspaces)";
        Ok(!self.exists(sql!(any_record)).await?)
    }
}

/// A dump with each piece as a line of JSON. It is read only as fast as it is taken.
pub fn as_lines(ledger: Arc<Ledger>) -> impl Stream<Item = Result<Bytes>> + Send + 'static {
    let (sender, mut pieces) = mpsc::channel(1);
    let dumping = tokio::spawn(async move { ledger.dump(sender).await });
    let line =
        |piece: Piece| serde_json::to_string(&piece).map(|json| (json + "\n").into()).map_err(LedgerError::unavailable);
    let outcome = async { dumping.await.map_err(LedgerError::unavailable)?.map(|()| Bytes::new()) };
    stream::poll_fn(move |context| pieces.poll_recv(context)).map(line).chain(stream::once(outcome))
}

/// [`Ledger::load`] from the bytes of [`as_lines`], however they are cut up.
pub async fn load_lines<E>(ledger: &Ledger, bytes: impl Stream<Item = std::result::Result<Bytes, E>>) -> Result<()>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let (sender, pieces) = mpsc::channel(1);
    let reading = async move {
        let reader = StreamReader::new(bytes.map_err(io::Error::other));
        let mut lines = std::pin::pin!(FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_LINE_BYTES)));
        while let Some(line) = lines.try_next().await.map_err(LedgerError::unavailable)? {
            let piece = serde_json::from_str(&line).map_err(|error| LedgerError::Malformed(error.into()))?;
            // The loading has ended, and says why.
            if sender.send(piece).await.is_err() {
                break;
            }
        }
        Ok(())
    };
    let (read, loaded): (Result<()>, _) = tokio::join!(reading, ledger.load(pieces));
    loaded.or_else(|error| read.and(Err(error)))
}

fn broke_off() -> LedgerError {
    LedgerError::unavailable("the dump broke off")
}

impl From<mpsc::error::SendError<Piece>> for LedgerError {
    fn from(_: mpsc::error::SendError<Piece>) -> Self {
        broke_off()
    }
}

/// `None` at the end of a dump that is whole.
pub(crate) fn batch_in(piece: Option<Piece>) -> Result<Option<Batch>> {
    match piece {
        Some(Piece::Rows(batch)) => Ok(Some(batch)),
        Some(Piece::End) => Ok(None),
        Some(Piece::Version(_)) | None => Err(broke_off()),
    }
}

impl Batch {
    pub(crate) fn insert_statement(&self) -> Result<String> {
        let is_name = |name: &String| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        let is_whole = |row: &Vec<Value>| row.len() == self.columns.len();
        if !TABLES.contains(&self.table.as_str())
            || !self.columns.iter().all(is_name)
            || !self.rows.iter().all(is_whole)
        {
            return Err(LedgerError::Malformed("the dump has rows that are not the ledger's".into()));
        }
        let params: Vec<_> = (1..=self.columns.len()).map(|number| format!("${number}")).collect();
        let Self { table, columns, .. } = self;
        Ok(format!(
            "INSERT INTO {table} ({}) VALUES ({}) ON CONFLICT DO NOTHING",
            columns.join(", "),
            params.join(", ")
        ))
    }
}

/// Gathers the rows of one table.
pub(crate) struct Batcher {
    table: &'static str,
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
    bytes: usize,
}

impl Batcher {
    pub fn new<'a>(table: &'static str, columns: impl IntoIterator<Item = &'a str>) -> Self {
        Self { table, columns: columns.into_iter().map(String::from).collect(), rows: Vec::new(), bytes: 0 }
    }

    /// Gives a batch when one is full.
    pub fn add(&mut self, row: Vec<Value>) -> Option<Piece> {
        let bytes_of = |value: &Value| match value {
            Value::Text(text) => text.len(),
            Value::Bytes { bytes } => bytes.len(),
            Value::Null | Value::Integer(_) => SMALL_VALUE_BYTES,
        };
        self.bytes += row.iter().map(bytes_of).sum::<usize>();
        self.rows.push(row);
        (self.bytes >= BATCH_BYTES).then(|| self.take())
    }

    pub fn take(&mut self) -> Piece {
        self.bytes = 0;
        let rows = std::mem::take(&mut self.rows);
        Piece::Rows(Batch { table: self.table.into(), columns: self.columns.clone(), rows })
    }
}
