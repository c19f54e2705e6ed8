//! Time triggers.

use axum::Json;
use http::StatusCode;
use jiff::Timestamp;
use meitner_api::schedules::{Retry, Run, Schedule, ScheduleFields, UpdatedSchedule};
use meitner_api::{Deleted, ErrorCode, stamp};
use meitner_deploy::updated;
use meitner_ledger::{KEPT_RUNS, Runs};
use meitner_resources::admission::Admissible;
use meitner_resources::{FunctionReference, Object as _, TimeTrigger, TimeTriggerSpec, annotations, rules};
use meitner_store::Write;
use serde_json::{Map, Value};

use super::Caller;
use super::functions::check_pin;
use super::invocations::state_of;
use crate::request::conditions::{IfMatch, Tag};
use crate::request::{Fields, Name, given, json, required};
use crate::{ApiError, Result};

/// What a description has besides the fields that can be set. One may be edited and sent back whole.
const READ_ONLY: [&str; 4] = ["namespace", "next_run", "last_run", "raw"];

async fn find(caller: &Caller, name: &str) -> Result<TimeTrigger> {
    let found: Option<TimeTrigger> = caller.get(name).await?;
    let found = found.filter(|trigger| caller.check_reference(&trigger.spec.functionref).is_ok());
    found.ok_or_else(|| ApiError::not_found(format!("there is no time trigger {name:.64?}")))
}

async fn runs_of(caller: &Caller, trigger: &TimeTrigger, limit: usize) -> Result<Vec<Run>> {
    let runs = caller.services.ledger.runs(trigger.uid().into(), limit).await?;
    let mut answers = Vec::new();
    for meitner_ledger::Run { tick, status, error, duration_ms } in runs {
        let has_failed = error.is_some() || status.is_some_and(|status| status >= 400);
        let retry = if has_failed { retry_of(caller, trigger.retry_id(tick)).await? } else { None };
        answers.push(Run { time: stamp(tick), status, error, duration_ms, retry });
    }
    Ok(answers)
}

async fn retry_of(caller: &Caller, id: String) -> Result<Option<Retry>> {
    let call = caller.services.ledger.invocation(&caller.tenant.uid, &id).await?;
    Ok(call.map(|call| Retry { id, state: state_of(call.state), attempts: call.attempts }))
}

async fn description(caller: &Caller, trigger: TimeTrigger) -> Result<Schedule> {
    let spec = &trigger.spec;
    let schedule = trigger.schedule().ok();
    Ok(Schedule {
        name: trigger.name().into(),
        namespace: trigger.namespace().into(),
        cron: spec.cron.clone(),
        method: spec.method().into(),
        subpath: spec.subpath.clone().unwrap_or_default(),
        function: spec.functionref.name.clone(),
        alias: spec.functionref.alias.clone(),
        version: spec.functionref.version.clone(),
        timezone: schedule.as_ref().map_or("UTC", |schedule| schedule.zone()).into(),
        retries: trigger.retries().unwrap_or(0),
        next_run: schedule.and_then(|schedule| schedule.next_after(Timestamp::now())).map(stamp),
        last_run: runs_of(caller, &trigger, 1).await?.pop(),
        raw: trigger,
    })
}

fn apply(fields: ScheduleFields, caller: &Caller, trigger: &mut TimeTrigger) -> Result<()> {
    if let Some(cron) = given(fields.cron) {
        trigger.spec.cron = cron.trim().into();
    }
    if let Some(method) = given(fields.method) {
        trigger.spec.method = Some(method.to_ascii_uppercase());
    }
    if let Some(subpath) = fields.subpath {
        trigger.spec.subpath = Some(subpath);
    }
    if let Some(zone) = fields.timezone {
        trigger.set_annotation(annotations::TIME_ZONE, given(Some(zone.trim().into())));
    }
    if let Some(retries) = fields.retries {
        trigger.set_retries(retries);
    }
    trigger.check()?;

    let reference = &mut trigger.spec.functionref;
    if let Some(function) = given(fields.function_name) {
        reference.aim_at(caller.function(&function)?.name());
    }
    if fields.alias.is_some() || fields.version.is_some() {
        reference.repin(&fields.alias, &fields.version);
        let function = caller.function(&reference.name)?;
        check_pin(caller, &function, reference)?;
    }
    Ok(())
}

fn note(caller: &Caller, trigger: &TimeTrigger) {
    caller.note(trigger.name(), format!("calls {} at {}", trigger.spec.functionref.name, trigger.spec.cron));
}

/// Create a time trigger
#[utoipa::path(post, path = "/timetriggers", operation_id = "create_time_trigger", request_body = ScheduleFields, responses((status = 201, description = "Created", body = Schedule)))]
pub async fn create(
    caller: Caller,
    Fields(fields): Fields<ScheduleFields>,
) -> Result<(StatusCode, Tag, Json<Schedule>)> {
    let name = required("name", fields.name.clone())?;
    rules::label("name", &name)?;
    required("functionName", fields.function_name.clone())?;
    let spec = TimeTriggerSpec {
        cron: required("cron", fields.cron.clone())?,
        // Until the function has been looked up.
        functionref: FunctionReference::by_name(&name),
        method: Some("POST".into()),
        subpath: Some(String::new()),
    };
    let mut trigger = TimeTrigger::new(&caller.tenant.name, &name, spec);

    let _lock = caller.lock().await?;
    apply(fields, &caller, &mut trigger)?;
    if caller.get::<TimeTrigger>(&name).await?.is_some() {
        return Err(ApiError::new(ErrorCode::AlreadyExists, format!("time trigger {name:?} already exists")));
    }
    caller.services.deploys.quotas.has_room_for(&caller.tenant.name, TimeTrigger::kind()).await?;
    let trigger: TimeTrigger = caller.write(Write::create(&trigger)?).await?;
    note(&caller, &trigger);
    Ok((StatusCode::CREATED, Tag::of_object(&trigger), Json(description(&caller, trigger).await?)))
}

/// Describe a time trigger
#[utoipa::path(get, path = "/timetriggers/{name}", operation_id = "get_time_trigger", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Schedule)))]
pub async fn describe(caller: Caller, Name(name): Name) -> Result<(Tag, Json<Schedule>)> {
    let trigger = find(&caller, &name).await?;
    Ok((Tag::of_object(&trigger), Json(description(&caller, trigger).await?)))
}

/// List a time trigger's last 100 runs, the latest first
#[utoipa::path(get, path = "/timetriggers/{name}/runs", operation_id = "list_runs", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Vec<Run>)))]
pub async fn runs(caller: Caller, Name(name): Name) -> Result<Json<Vec<Run>>> {
    let trigger = find(&caller, &name).await?;
    Ok(Json(runs_of(&caller, &trigger, KEPT_RUNS).await?))
}

/// Change the fields that are given, and start the schedule anew
#[utoipa::path(put, path = "/timetriggers/{name}", operation_id = "update_time_trigger", params(("name" = String, Path)), request_body = ScheduleFields, responses((status = 200, description = "Done", body = UpdatedSchedule)))]
pub async fn update(
    caller: Caller,
    Name(name): Name,
    condition: IfMatch,
    Fields(mut fields): Fields<Map<String, Value>>,
) -> Result<(Tag, Json<UpdatedSchedule>)> {
    let _lock = caller.lock().await?;
    let mut trigger = find(&caller, &name).await?;
    condition.check(&Tag::of_object(&trigger), "time trigger", &name)?;
    let function = trigger.spec.functionref.name.as_str();
    fields.retain(|field, value| !READ_ONLY.contains(&field.as_str()) && (field != "function" || *value != function));
    let fields: ScheduleFields = json::convert(&Value::Object(fields))?;
    if given(fields.name.clone()).is_some_and(|new| new != name) {
        return Err(ApiError::bad_request("name cannot be changed"));
    }
    apply(fields, &caller, &mut trigger)?;
    let trigger: TimeTrigger = caller.write(updated(trigger)?).await?;
    note(&caller, &trigger);
    let tag = Tag::of_object(&trigger);
    Ok((tag, Json(UpdatedSchedule { updated: true, trigger: description(&caller, trigger).await? })))
}

/// Delete a time trigger
#[utoipa::path(delete, path = "/timetriggers/{name}", operation_id = "delete_time_trigger", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Deleted)))]
pub async fn delete(caller: Caller, Name(name): Name, condition: IfMatch) -> Result<Json<Deleted>> {
    let _lock = caller.lock().await?;
    let trigger = find(&caller, &name).await?;
    condition.check(&Tag::of_object(&trigger), "time trigger", &name)?;
    caller.services.catalog.commit(vec![Write::delete(&trigger)]).await?;
    Ok(Json(Deleted::named(name)))
}
