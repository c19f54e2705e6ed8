//! Whether a store, a ledger and a set of archives belong together.

use std::collections::BTreeSet;

/// What the ledger or the archives were found to be.
#[derive(Clone, Debug, Default)]
pub struct Part {
    /// Such as `the ledger in PostgreSQL`.
    pub title: String,
    pub id: Option<String>,
    /// The UIDs of the tenants that it has data of.
    pub tenants: BTreeSet<String>,
    /// The store says that it exists.
    pub is_expected: bool,
    /// It goes with its pod, so it is never missed.
    pub is_temporary: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The id in the store.
    pub id: Option<String>,
    /// The UIDs that the store's namespaces have, or had before they were restored.
    pub tenants: BTreeSet<String>,
    pub parts: Vec<Part>,
}

/// Each says how to go on.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Misfit {
    #[error(
        "{part} and {other} belong to different installations, {id} and {other_id}. Nothing has been deleted. Give each \
         installation a data folder, a database and a bucket's folder of its own. If these do belong together, start \
         once with --adopt {id} (the chart's console.adopt)"
    )]
    Foreign { part: String, id: String, other: String, other_id: String },
    #[error(
        "the store is missing, empty or another installation's: it has none of the tenants of {part}. Nothing has been \
         deleted. Put store.db back, or on Kubernetes restore the tenants' objects; a second installation needs a database \
         and a bucket's folder of its own. To go on without them, start once with --adopt {id} (the chart's \
         console.adopt), which sets their data aside"
    )]
    NoStore { part: String, id: String },
    #[error(
        "nothing of installation {id} is in {part}. Nothing has been deleted. Put it back, or name the right place. To go \
         on without what it held, start once with --adopt {id} (the chart's console.adopt)"
    )]
    Missing { part: String, id: String },
}

/// What `--adopt` takes where no part has an id.
const NEW: &str = "new";

impl Findings {
    /// Gives the id that all parts are to have, or `None` if none has one yet. `adopted` is the operator's word that
    /// they belong to that installation.
    pub fn judge(&self, adopted: Option<&str>) -> Result<Option<&str>, Misfit> {
        let of_parts = self.parts.iter().filter_map(|part| Some((part.title.as_str(), part.id.as_deref()?)));
        let ids = Vec::from_iter(of_parts.chain(self.id.as_deref().map(|id| ("the store", id))));
        let id = ids.first().map(|&(_, id)| id);
        if let Some(&(_, chosen)) = ids.iter().find(|&&(_, id)| Some(id) == adopted) {
            return Ok(Some(chosen));
        } else if ids.is_empty() && adopted == Some(NEW) {
            return Ok(None);
        }
        if let [(part, id), others @ ..] = ids.as_slice()
            && let Some((other, other_id)) = others.iter().find(|(_, other_id)| other_id != id)
        {
            let [part, id, other, other_id] = [part, id, other, other_id].map(ToString::to_string);
            return Err(Misfit::Foreign { part, id, other, other_id });
        }

        // Data from before ids existed, or copied without its id, is known by its tenants.
        let shares_a_tenant = |part: &Part| !part.tenants.is_disjoint(&self.tenants);
        let blame = |part: &Part| (part.title.clone(), id.unwrap_or(NEW).to_owned());
        if self.id.is_none()
            && !self.parts.iter().any(shares_a_tenant)
            && let Some(used) = self.parts.iter().find(|part| part.id.is_some() || !part.tenants.is_empty())
        {
            let (part, id) = blame(used);
            return Err(Misfit::NoStore { part, id });
        }
        // The store gets its id first. If another part has one and the store has none, all parts have existed.
        let is_due = |part: &Part| !part.is_temporary && (part.is_expected || self.id.is_none() && id.is_some());
        match self.parts.iter().find(|part| part.id.is_none() && is_due(part) && !shares_a_tenant(part)).map(blame) {
            Some((part, id)) => Err(Misfit::Missing { part, id }),
            None => Ok(id),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each part is an id or `-`, then its tenants. `!` is a part that the store expects, and `~` a temporary one.
    fn judge(store: &str, ledger: &str, archives: &str, adopted: Option<&str>) -> String {
        let part = |title: &str, text: &str| {
            let mut words = text.trim_start_matches(['!', '~']).split(' ').map(String::from);
            Part {
                title: title.into(),
                id: words.next().filter(|id| id != "-"),
                tenants: words.collect(),
                is_expected: text.starts_with('!'),
                is_temporary: text.contains('~'),
            }
        };
        let Part { id, tenants, .. } = part("", store);
        match (Findings { id, tenants, parts: vec![part("ledger", ledger), part("archives", archives)] }).judge(adopted)
        {
            Ok(id) => id.unwrap_or("a new id").into(),
            Err(Misfit::Foreign { part, other, .. }) => format!("{part} is not with {other}"),
            Err(Misfit::NoStore { id, .. }) => format!("no store of {id}"),
            Err(Misfit::Missing { part, .. }) => format!("no {part}"),
        }
    }

    #[test]
    fn parts_go_together_only_if_nothing_speaks_against_it() {
        for (case, store, ledger, archives, verdict) in [
            ("a first start", "- default", "-", "-", "a new id"),
            ("one that broke off", "A", "A", "-", "A"),
            ("a restart", "A ada", "!A ada", "!A", "A"),
            ("an older store", "A", "!A ada", "!A ada", "A"),
            ("an upgrade", "- ada", "- ada bob", "-", "a new id"),
            ("an upgrade without its store", "-", "- ada", "-", "no store of new"),
            ("a lost store", "- default", "A ada", "A", "no store of A"),
            ("restored objects without the id", "- ada", "A ada", "A", "A"),
            ("a lost ledger", "A ada", "!-", "!A ada", "no ledger"),
            ("lost archives", "A ada", "!A ada", "!-", "no archives"),
            ("archives that were copied without the id", "A ada", "!A", "!- ada", "A"),
            ("a pod without a volume", "A ada", "!~-", "!~-", "A"),
            ("a second installation on a bucket", "- bob", "-", "A ada", "no store of A"),
            ("the same, in the same cluster", "- ada", "-", "A ada", "no ledger"),
            ("another's bucket", "B bob", "!B bob", "!A ada", "ledger is not with archives"),
            ("another's store", "B ada", "!A ada", "!A ada", "ledger is not with the store"),
        ] {
            assert_eq!(judge(store, ledger, archives, None), verdict, "{case}");
        }
    }

    #[test]
    fn adopting_takes_an_id_that_one_of_the_parts_has() {
        assert_eq!(judge("B", "A ada", "!-", Some("A")), "A");
        assert_eq!(judge("-", "- ada", "-", Some("new")), "a new id");
        assert_eq!(judge("-", "A ada", "A", Some("new")), "no store of A");
        assert_eq!(judge("B", "!A", "!A", Some("C")), "ledger is not with the store");
    }
}
