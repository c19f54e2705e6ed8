//! Time triggers.

use axum::Json;
use http::StatusCode;
use jiff::Timestamp;
use meitner_ledger::{KEPT_RUNS, Runs};
use meitner_resources::admission::Admissible;
use meitner_resources::{FunctionReference, Object as _, TimeTrigger, TimeTriggerSpec, annotations, rules};
use meitner_store::Write;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::Deleted;
use super::conditions::{IfMatch, Tag};
use super::extract::{Caller, Fields, Name, given, parse, required};
use crate::{ApiError, Result, stamp};
use meitner_deploy::updated;

/// What a description has besides the fields that can be set. One may be edited and sent back whole.
const READ_ONLY: [&str; 4] = ["namespace", "next_run", "last_run", "raw"];

/// To create one, the first three are required.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduleFields {
    name: Option<String>,
    #[serde(rename = "functionName")]
    function_name: Option<String>,
    /// Five fields, six with the seconds first, or a descriptor such as `@hourly` or `@every 90s`.
    cron: Option<String>,
    /// Default `POST`.
    method: Option<String>,
    /// The path and query that the function sees.
    subpath: Option<String>,
    /// An IANA name. Default UTC.
    timezone: Option<String>,
    /// An alias to call instead of the latest code. An empty one is none.
    alias: Option<String>,
    /// Or a version.
    version: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Schedule {
    name: String,
    namespace: String,
    cron: String,
    method: String,
    subpath: String,
    function: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    alias: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    timezone: String,
    next_run: Option<String>,
    last_run: Option<Run>,
    #[schema(value_type = Object)]
    raw: TimeTrigger,
}

/// With neither a status nor an error, it is still running.
#[derive(Serialize, ToSchema)]
pub struct Run {
    /// When it was due.
    time: String,
    /// The function's own.
    status: Option<u16>,
    /// Why the function gave none.
    error: Option<String>,
    duration_ms: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct UpdatedSchedule {
    updated: bool,
    trigger: Schedule,
}

impl Caller {
    async fn time_trigger(&self, name: &str) -> Result<TimeTrigger> {
        self.get(name).await?.ok_or_else(|| ApiError::not_found(format!("there is no time trigger {name:.64?}")))
    }

    async fn runs(&self, trigger: &TimeTrigger, limit: usize) -> Result<Vec<Run>> {
        let runs = self.platform.ledger.runs(trigger.uid().into(), limit).await.map_err(ApiError::unavailable)?;
        let shown = |meitner_ledger::Run { tick, status, error, duration_ms }| Run {
            time: stamp(tick),
            status,
            error,
            duration_ms,
        };
        Ok(runs.into_iter().map(shown).collect())
    }

    async fn schedule(&self, trigger: TimeTrigger) -> Result<Schedule> {
        let (spec, schedule) = (&trigger.spec, trigger.schedule().ok());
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
            next_run: schedule.and_then(|schedule| schedule.next_after(Timestamp::now())).map(stamp),
            last_run: self.runs(&trigger, 1).await?.pop(),
            raw: trigger,
        })
    }
}

impl ScheduleFields {
    fn apply(self, caller: &Caller, trigger: &mut TimeTrigger) -> Result<()> {
        let spec = &mut trigger.spec;
        spec.cron = given(self.cron).map_or(spec.cron.clone(), |cron| cron.trim().into());
        spec.method = given(self.method).map(|method| method.to_ascii_uppercase()).or(spec.method.take());
        spec.subpath = self.subpath.or(spec.subpath.take());
        if let Some(zone) = self.timezone {
            trigger.set_annotation(annotations::TIME_ZONE, given(Some(zone.trim().into())));
        }
        trigger.check()?;
        if let Some(function) = given(self.function_name) {
            trigger.spec.functionref.aim_at(caller.function(&function)?.name());
        }
        if self.alias.is_some() || self.version.is_some() {
            let reference = &mut trigger.spec.functionref;
            reference.repin(&self.alias, &self.version);
            caller.check_pin(&*caller.function(&reference.name)?, reference)?;
        }
        Ok(())
    }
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

    let _alone = caller.lock().await?;
    fields.apply(&caller, &mut trigger)?;
    if caller.get::<TimeTrigger>(&name).await?.is_some() {
        return Err(ApiError::conflict(format!("time trigger {name:?} already exists")));
    }
    caller.platform.deploys.quotas.has_room_for(&caller.tenant.name, TimeTrigger::kind()).await?;
    let trigger: TimeTrigger = caller.write(Write::create(&trigger)?).await?;
    Ok((StatusCode::CREATED, Tag::of_object(&trigger.metadata), Json(caller.schedule(trigger).await?)))
}

/// Describe a time trigger
#[utoipa::path(get, path = "/timetriggers/{name}", operation_id = "get_time_trigger", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Schedule)))]
pub async fn describe(caller: Caller, Name(name): Name) -> Result<(Tag, Json<Schedule>)> {
    let trigger = caller.time_trigger(&name).await?;
    Ok((Tag::of_object(&trigger.metadata), Json(caller.schedule(trigger).await?)))
}

/// List a time trigger's last 100 runs, the latest first
#[utoipa::path(get, path = "/timetriggers/{name}/runs", operation_id = "list_runs", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Vec<Run>)))]
pub async fn runs(caller: Caller, Name(name): Name) -> Result<Json<Vec<Run>>> {
    caller.runs(&caller.time_trigger(&name).await?, KEPT_RUNS).await.map(Json)
}

/// Change the fields that are given, and start the schedule anew
#[utoipa::path(put, path = "/timetriggers/{name}", operation_id = "update_time_trigger", params(("name" = String, Path)), request_body = ScheduleFields, responses((status = 200, description = "Done", body = UpdatedSchedule)))]
pub async fn update(
    caller: Caller,
    Name(name): Name,
    condition: IfMatch,
    Fields(mut fields): Fields<Map<String, Value>>,
) -> Result<(Tag, Json<UpdatedSchedule>)> {
    let _alone = caller.lock().await?;
    let mut trigger = caller.time_trigger(&name).await?;
    condition.check(&Tag::of_object(&trigger.metadata), "time trigger", &name)?;
    let function = trigger.spec.functionref.name.as_str();
    fields.retain(|field, value| !READ_ONLY.contains(&field.as_str()) && (field != "function" || *value != function));
    let fields: ScheduleFields = parse(Value::Object(fields).to_string().as_bytes())?;
    if given(fields.name.clone()).is_some_and(|new| new != name) {
        return Err(ApiError::bad_request("name cannot be changed"));
    }
    fields.apply(&caller, &mut trigger)?;
    let trigger: TimeTrigger = caller.write(updated(trigger)?).await?;
    let tag = Tag::of_object(&trigger.metadata);
    Ok((tag, Json(UpdatedSchedule { updated: true, trigger: caller.schedule(trigger).await? })))
}

/// Delete a time trigger
#[utoipa::path(delete, path = "/timetriggers/{name}", operation_id = "delete_time_trigger", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Deleted)))]
pub async fn delete(caller: Caller, Name(name): Name, condition: IfMatch) -> Result<Json<Deleted>> {
    let _alone = caller.lock().await?;
    let trigger = caller.time_trigger(&name).await?;
    condition.check(&Tag::of_object(&trigger.metadata), "time trigger", &name)?;
    caller.platform.catalog.commit(vec![Write::delete(&trigger)]).await?;
    Ok(Deleted::named(name))
}
