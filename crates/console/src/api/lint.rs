//! Checks an archive's syntax with each language's own parser, in job cells.

use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use meitner_api::ErrorCode;
use meitner_api::lint::{Finding, Lint, LintForm};
use meitner_cells::JobKind;
use meitner_deploy::Zip;
use meitner_resources::{Language, rules};
use meitner_router::{Job, Log};
use meitner_wire::job::{Check, Checked, JobRequest, Task};

use super::Caller;
use super::form::Submission;
use super::functions::language_named;
use crate::{ApiError, Result};

const PARSED: [Language; 4] = [Language::Python, Language::Nodejs, Language::Php, Language::Ruby];
const TIMEOUT: Duration = Duration::from_secs(120);

fn files_of(zip: &Zip, language: Language) -> Vec<String> {
    zip.files.iter().filter(|path| language.can_load(path)).cloned().collect()
}

/// Of the languages that are present, the one that has a file for the entrypoint.
fn language_of(entrypoint: &str, zip: &Zip, present: &[Language]) -> Option<Language> {
    let module = entrypoint.split("::").next().unwrap_or_default();
    let module = module.rsplit_once('.').map_or(module, |(module, _)| module).replace('.', "/");
    let is_module = |path: &String| path.rsplit_once('.').is_some_and(|(stem, _)| stem == module);
    let has_module = |language: &Language| files_of(zip, *language).iter().any(is_module);
    present.iter().copied().find(has_module).or(present.first().copied())
}

/// Check the syntax of an archive's files, and run none
#[utoipa::path(post, path = "/ai/lint-archive", operation_id = "lint_archive", request_body(content = LintForm, content_type = "multipart/form-data"), responses((status = 200, description = "Done", body = Lint)))]
pub async fn lint(caller: Caller, request: Request) -> Result<Response> {
    let (LintForm { entrypoint, language, .. }, upload) = Submission::read(&caller, request).await?.form()?;
    entrypoint.as_deref().map(rules::entrypoint).transpose()?;
    let wanted = language.as_deref().map(language_named).transpose()?;
    let zip = upload.check(&caller, entrypoint.as_deref().unwrap_or_default()).await?;
    let present = PARSED.into_iter().filter(|&language| !files_of(&zip, language).is_empty()).collect::<Vec<_>>();
    if let Some(language) = wanted.filter(|&language| files_of(&zip, language).is_empty()) {
        return Err(ApiError::bad_request(format!(
            "the archive has no .{} files, for language {language}",
            language.extensions()[0]
        )));
    }
    if present.is_empty() {
        return Err(ApiError::bad_request("the archive has no .py, .js, .ts, .rb or .php files to check"));
    }

    let entry_language = wanted.or_else(|| language_of(entrypoint.as_deref()?, &zip, &present));
    let mut results = Vec::new();
    let mut entry = None;
    let _turn = caller.services.locks.check(caller.services.settings.upload_wait).await?;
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
    let bytes = results
        .iter()
        .map(|finding| finding.file.len() + finding.output.as_ref().map_or(0, String::len))
        .sum::<usize>();
    let share = caller.reserve(bytes as u64).await?;
    share.json(&Lint { ok: results.iter().all(|finding| finding.ok), results })
}

async fn check(
    Caller { services, tenant, .. }: &Caller,
    zip: &Zip,
    language: Language,
    check: Check,
) -> Result<Checked> {
    services.deploys.deployer.can_run(language)?;
    let max_bytes = services.settings.max_unpacked_bytes;
    let request = JobRequest {
        task: Task::Check(check),
        root: zip.root.clone(),
        file_name: String::new(),
        max_bytes,
        layer_bytes: 0,
    };
    let job = Job {
        tenant,
        kind: JobKind::Check { language },
        request,
        code: zip.content.clone(),
        layer: Default::default(),
        timeout: TIMEOUT,
    };
    let failed = |cause: String| ApiError::new(ErrorCode::BadGateway, format!("the {language} parser failed: {cause}"));
    let answer = services.router.run_job(job, &mut Log::default()).await.map_err(|failure| match failure.kind {
        meitner_wire::FailureKind::Unavailable => failure.into(),
        _ => failed(failure.message),
    })?;
    serde_json::from_slice(&answer).map_err(|error| failed(error.to_string()))
}
