use std::collections::BTreeMap;
use std::path::Path;

use futures::future::join_all;
use meitner_resources::Language;
use meitner_runtimes::Runtime;

/// What this machine can run.
#[derive(Default)]
pub struct Languages {
    pub found: BTreeMap<Language, Runtime>,
    /// Each with what to do about it.
    pub missing: BTreeMap<Language, String>,
}

impl Languages {
    pub async fn find(wanted: &[Language], cache: &Path) -> Self {
        let mut languages = Self::default();
        let prepared = join_all(wanted.iter().map(|&language| Runtime::prepare(language, cache))).await;
        for (&language, runtime) in wanted.iter().zip(prepared) {
            match runtime {
                Ok(runtime) => {
                    languages.found.insert(language, runtime);
                }
                Err(error) => {
                    languages.missing.insert(language, error.to_string());
                }
            }
        }
        languages
    }

    /// Fetches the base packages in the background, if they are not there yet.
    pub fn fetch_packages(&self) {
        for runtime in self.found.values() {
            let runtime = runtime.clone();
            meitner_tasks::spawn_restarting("base packages", move || runtime.clone().keep_fetching_packages());
        }
    }
}
