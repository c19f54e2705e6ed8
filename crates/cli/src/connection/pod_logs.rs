//! What a tenant's own image prints. Only its pods have that, so it takes a kubeconfig.

use std::collections::HashMap;

use jiff::Timestamp;
use meitner_resources::{Environment, Executor, Function, Object, rules};

use super::cells::Cell;
use super::{Connection, LogLine, LogQuery};
use crate::{Result, output};

const DEFAULT_LINES: u32 = 200;

/// Reads the logs of one function's pods, each from where it was left.
pub(super) struct PodLogs {
    function: String,
    since: Option<Timestamp>,
    read_until: HashMap<String, Timestamp>,
}

impl PodLogs {
    /// `None` if the console has all the lines that there are to read.
    pub async fn of(connection: &Connection, name: &str, query: &LogQuery) -> Result<Option<Self>> {
        // Pods know neither requests nor cursors.
        if connection.cluster().is_none() || query.request_id.is_some() || query.after.is_some() {
            return Ok(None);
        }
        let Function { spec, .. } = connection.get(name).await?;
        let environment = connection.find::<Environment>(&spec.environment.name).await.unwrap_or_default();
        let is_image = spec.executor() == Executor::Container || environment.is_some_and(|it| it.language().is_none());
        let time = |text: &str| {
            text.parse()
                .ok()
                .or_else(|| Timestamp::now().checked_sub(rules::ttl(text).ok().or(text.parse().ok())?).ok())
        };
        Ok(is_image.then(|| Self {
            function: name.into(),
            since: query.since.as_deref().and_then(time),
            read_until: HashMap::new(),
        }))
    }

    /// Merges the last lines into those of the console.
    pub async fn add_to(&mut self, connection: &Connection, lines: &mut Vec<LogLine>, limit: Option<u32>) {
        let limit = limit.unwrap_or(DEFAULT_LINES);
        match self.read(connection, limit).await {
            Ok(more) => lines.extend(more),
            Err(error) => output::warn(format_args!("cannot read what the function's image has printed: {error}")),
        }
        lines.sort_by_cached_key(|line| line.time.parse::<Timestamp>().ok());
        lines.drain(..lines.len().saturating_sub(limit as usize));
    }

    /// The lines since the last reading. None is lost if this fails or is given up.
    pub async fn read(&mut self, connection: &Connection, limit: u32) -> Result<Vec<LogLine>> {
        let Some(cluster) = connection.cluster() else { return Ok(Vec::new()) };
        let (mut lines, mut read_until) = (Vec::new(), self.read_until.clone());
        for pod in connection.pods().await? {
            let is_starting = pod.status.as_ref().is_none_or(|status| status.phase.as_deref() == Some("Pending"));
            if is_starting || Cell::of(&pod).function.as_ref() != Some(&self.function) {
                continue;
            }
            let after = self.read_until.get(pod.name()).copied().or(self.since);
            for (time, message) in
                cluster.log(&pod, limit, after).await?.lines().filter_map(|line| line.split_once(' '))
            {
                // The API server goes by whole seconds.
                let Some(parsed) = time.parse().ok().filter(|&time| Some(time) > after) else { continue };
                read_until.entry(pod.name().into()).and_modify(|it| *it = parsed.max(*it)).or_insert(parsed);
                lines.push(LogLine {
                    time: time.into(),
                    stream: "stdout".into(),
                    request_id: None,
                    message: message.into(),
                });
            }
        }
        self.read_until = read_until;
        Ok(lines)
    }
}
