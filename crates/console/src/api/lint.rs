//! Checks an archive's syntax with each language's own parser, in job cells.

use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use meitner_api::ErrorCode;
use meitner_cells::JobKind;
use meitner_resources::{Language, rules};
use meitner_router::{Job, Log};
use meitner_wire::job::{Check, Checked, JobRequest, Task};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::Caller;
use super::form::Submission;
use super::functions::language_named;
use crate::{ApiError, Result};
use meitner_deploy::Zip;

const PARSED: [Language; 4] = [Language::Python, Language::Nodejs, Language::Php, Language::Ruby];
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Deserialize, ToSchema)]
pub struct LintForm {
    /// A zip.
    #[schema(required, value_type = String, format = Binary)]
    #[expect(dead_code, reason = "it only describes the form")]
    archive: Option<()>,
    /// Its file and its function must exist.
    entrypoint: Option<String>,
    /// Files of this language must be present.
    language: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Lint {
    ok: bool,
    results: Vec<Finding>,
}

#[derive(Serialize, ToSchema)]
pub struct Finding {
    /// A path, or the entrypoint.
    file: String,
    ok: bool,
    /// What is wrong. The entrypoint's row always has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
}

fn files_of(zip: &Zip, language: Language) -> Vec<String> {
    zip.files.iter().filter(|path| language.has_file(path)).cloned().collect()
}

/// Of the languages that are present, the one that has a file for the entrypoint.
fn language_of(entrypoint: &str, zip: &Zip, present: &[Language]) -> Option<Language> {
    let module = entrypoint.split("::").next().unwrap_or_default();
    let module = module.rsplit_once('.').map_or(module, |(module, _)| module).replace('.', "/");
    let has_module = |language: &Language| language.extensions().iter().any(|it| zip.has(&format!("{module}.{it}")));
    present.iter().copied().find(has_module).or(present.first().copied())
}

/// Check the syntax of an archive's files, and run none
#[utoipa::path(post, path = "/ai/lint-archive", operation_id = "lint_archive", request_body(content = LintForm, content_type = "multipart/form-data"), responses((status = 200, description = "Done", body = Lint)))]
pub async fn lint(caller: Caller, request: Request) -> Result<Response> {
    let (LintForm { entrypoint, language, .. }, upload) = Submission::read(&caller, request).await?.form()?;
    entrypoint.as_deref().map(rules::entrypoint).transpose()?;
    let wanted = language.as_deref().map(language_named).transpose()?;
    let zip = upload.check(&caller, entrypoint.as_deref().unwrap_or_default()).await?;
    let present = Vec::from_iter(PARSED.into_iter().filter(|&language| !files_of(&zip, language).is_empty()));
    if let Some(language) = wanted.filter(|&language| files_of(&zip, language).is_empty()) {
        return Err(ApiError::bad_request(format!(
            "the archive has no .{} files, for language {language}",
            language.extensions()[0]
        )));
    } else if present.is_empty() {
        return Err(ApiError::bad_request("the archive has no .py, .js, .rb or .php files to check"));
    }

    let entry_language = wanted.or_else(|| language_of(entrypoint.as_deref()?, &zip, &present));
    let (mut results, mut entry) = (Vec::new(), None);
    let _turn = caller.platform.locks.check(caller.platform.settings.upload_wait).await?;
    for language in present {
        let entrypoint = entrypoint.clone().filter(|_| entry_language == Some(language));
        let files = files_of(&zip, language);
        let mut checked =
            check(&caller, &zip, language, Check { files: files.clone(), entrypoint: entrypoint.clone() }).await?;
        for file in files {
            let output = checked.files.remove(&file).unwrap_or(Some(format!("{file} was not checked")));
            results.push(Finding { file, ok: output.is_none(), output });
        }
        if let Some(file) = entrypoint {
            let ok = checked.entrypoint.is_none();
            entry = Some(Finding { file, ok, output: checked.entrypoint.or(Some("the entrypoint exists".into())) });
        }
    }
    results.sort_by(|left, right| left.file.cmp(&right.file));
    results.extend(entry);
    let bytes = results.iter().map(|it| it.file.len() + it.output.as_ref().map_or(0, String::len)).sum::<usize>();
    caller.reserve(bytes as u64).await?.json(&Lint { ok: results.iter().all(|finding| finding.ok), results })
}

async fn check(Caller { platform, tenant }: &Caller, zip: &Zip, language: Language, check: Check) -> Result<Checked> {
    platform.deploys.deployer.can_run(language)?;
    let max_bytes = platform.settings.max_unpacked_bytes;
    let request = JobRequest { task: Task::Check(check), root: zip.root.clone(), file_name: String::new(), max_bytes };
    let job = Job { tenant, kind: JobKind::Check { language }, request, code: zip.content.clone(), timeout: TIMEOUT };
    let failed = |cause: String| ApiError::new(ErrorCode::BadGateway, format!("the {language} parser failed: {cause}"));
    let answer = platform.router.run_job(job, &mut Log::default()).await.map_err(|failure| match failure.kind {
        meitner_wire::FailureKind::Unavailable => failure.into(),
        _ => failed(failure.message),
    })?;
    serde_json::from_slice(&answer).map_err(|error| failed(error.to_string()))
}
