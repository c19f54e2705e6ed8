//! Real apps: their starts against S, their builds and their rates.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::Duration;

use meitner_harness::{Deployed, Platform, Tenant, at_once};

use crate::app::{App, Kind, assert_cold};
use crate::baseline::{Baseline, baseline_python};
use crate::load::{Load, ROUNDS};
use crate::measure::{PAUSE, POLL, Samples, Target, absolute, compared, in_turns, poll, row, timed};

pub const STARTED: [Kind; 4] = [Kind::FastApi, Kind::Django, Kind::Pandas, Kind::Express];
/// Until an instance with an `idletimeout` of 1 s has gone.
const IDLED_OUT: Duration = Duration::from_millis(2500);
const S: &str = "S";

/// Deployed, and called once. Its instances idle out after a second.
pub fn deploy_and_warm(app: &App, tenant: &Tenant) -> Deployed {
    let function = app.deploy(tenant);
    function.becomes("ready");
    function.edit(|object| object["spec"]["idletimeout"] = 1.into());
    function.get("").is(200);
    function.logged("a warm process is ready");
    function
}

/// S is taken between the samples, while the platform is at rest.
pub fn against_s(app: &App, rounds: usize, wait: impl Fn(), sample: impl Fn() -> f64) -> [f64; 2] {
    app.time_plain_start();
    let plain = || {
        wait();
        app.time_plain_start()
    };
    let [s, ours] = in_turns(rounds, [&plain, &sample]);
    [ours, s]
}

pub fn cold_call(function: &Deployed) -> f64 {
    let (answer, milliseconds) = timed(|| function.get(""));
    assert_cold(answer);
    milliseconds
}

/// `megabytes` gives those of the platform and all its cells.
pub fn starts(platform: &Platform, megabytes: impl Fn() -> f64) {
    for app in STARTED.map(App::new) {
        let function = deploy_and_warm(&app, &platform.tenant());
        let most = if app.kind == Kind::Express { 0.5 } else { 0.1 };
        let times = against_s(&app, 11, || sleep(IDLED_OUT), || cold_call(&function));
        compared(&format!("Cold start, {}, median", app.name), times, "ms", S, Target::AtMost(most));
        match app.kind {
            Kind::FastApi => burst(&app, &function),
            Kind::Pandas => further_instances(&function, &megabytes),
            _ => {}
        }
        redeploy(&app, &function);
        function.api("DELETE", "", serde_json::Value::Null).is(200);
    }
}

fn burst(app: &App, function: &Deployed) {
    let p95 = || Samples(at_once(100, |_| timed(|| function.get("").is(200)).1)).percentile(95);
    let times = against_s(app, 5, || sleep(IDLED_OUT), p95);
    compared("100 calls at once to a cold FastAPI app, p95", times, "ms", S, Target::AtMost(0.5));
}

fn further_instances(function: &Deployed, megabytes: impl Fn() -> f64) {
    let with_calls = |count| {
        std::thread::scope(|scope| {
            let calls = scope.spawn(|| at_once(count, |_| function.get("?wait=8").is(200).json()["pid"].as_u64()));
            sleep(Duration::from_secs(5));
            let used = megabytes();
            assert_eq!(HashSet::<_>::from_iter(calls.join().unwrap()).len(), count);
            used
        })
    };
    let with_one = with_calls(1);
    absolute("Each further instance of pandas", (with_calls(11) - with_one) / 10.0, "MB", Target::AtMost(10.0));
}

fn stored_bytes(tenant: &Tenant) -> f64 {
    tenant.get("/archives").json().as_array().unwrap().iter().map(|archive| archive["bytes"].as_f64().unwrap()).sum()
}

fn redeploy(app: &App, function: &Deployed) {
    const ROUNDS: usize = 5;
    let before = stored_bytes(&function.tenant);
    let sample = || {
        let edition = format!("{:x}", fastrand::u32(..));
        let archive = app.archive(&edition);
        let change = || {
            function.update_archive(&[], &archive).is(200);
            poll("the new code", POLL * 10, || function.get("").is(200).json()["edition"] == edition);
        };
        timed(change).1
    };
    let times = against_s(app, ROUNDS, || sleep(IDLED_OUT), sample);
    compared(&format!("Redeploy of {}, until it answers", app.name), times, "ms", S, Target::AtMost(3.0));
    // The source is in the Package, and again in the version.
    let each = (stored_bytes(&function.tenant) - before) / ROUNDS as f64 + 2.0 * app.archive("").len() as f64;
    absolute("… stored", each / 1e3, "KB", Target::AtMost(1000.0));
}

pub fn first_builds(platform: &Platform) {
    for app in [Kind::FastApi, Kind::Django, Kind::Pandas].map(App::new) {
        let build = || {
            let tenant = platform.tenant();
            // A new tenant is set up at its first request.
            tenant.get("/functions").is(200);
            let (function, milliseconds) = timed(|| {
                let function = app.deploy(&tenant);
                poll("the build", PAUSE / 5, || function.describe()["state"] != "building");
                function
            });
            function.becomes("ready");
            function.api("DELETE", "", serde_json::Value::Null).is(200);
            sleep(IDLED_OUT);
            milliseconds
        };
        let times = in_turns(5, [&build, &|| app.time_uv()]);
        compared(&format!("First build of {}", app.name), times, "ms", "uv", Target::AtMost(1.5));
    }
}

/// `allowance` gives one sample of the milliseconds that the target allows besides.
pub fn wake(platform: &Platform, state: &str, await_state: impl Fn(), allowance: impl Fn() -> f64) {
    for app in STARTED.map(App::new) {
        let function = deploy_and_warm(&app, &platform.tenant());
        let plain = || {
            await_state();
            app.time_plain_start()
        };
        let [s, more, ours] = in_turns(7, [&plain, &allowance, &|| cold_call(&function)]);
        let baseline =
            if more > 0.0 { format!("S = {s:.0} ms, a bare pod {more:.0} ms") } else { format!("S = {s:.0} ms") };
        let ratio = (ours - more) / s;
        let figure = format!("Waking {} {state}, median", app.name);
        row(&figure, &format!("{ours:.0} ms"), &baseline, &format!("{ratio:.2} S"), "at most 1.2 S", ratio <= 1.2);
        function.api("DELETE", "", serde_json::Value::Null).is(200);
    }
}

pub fn rates(platform: &Platform) {
    let deployed = |app: &App| {
        let function = app.deploy(&platform.tenant());
        function.get("").is(200);
        Load::on(&function)
    };
    let app = App::new(Kind::FastApi);
    let ours = deployed(&app);
    let uvicorn = Baseline::of(|address| app.server(address));
    let granian = Baseline::of(|address| {
        let options = ["-m", "granian", "--interface=asgi", "--loop=uvloop", "--no-log", "main:app"];
        app.command(baseline_python(), &[&options[..], &["--port", &address.port().to_string()]].concat())
    });
    let [ours, uvicorn, granian] =
        in_turns(ROUNDS, [&|| ours.rate(), &|| uvicorn.load().rate(), &|| granian.load().rate()]);
    let (faster, name) = if granian > uvicorn { (granian, "nginx, Granian") } else { (uvicorn, "nginx, uvicorn") };
    compared("FastAPI, calls/s", [ours, faster], "", name, Target::AtLeast(1.2));

    for (kind, least) in [(Kind::Express, 1.3), (Kind::Go, 0.8)] {
        let app = App::new(kind);
        let ours = deployed(&app);
        let plain = Baseline::of(|address| app.server(address));
        let rates = in_turns(ROUNDS, [&|| ours.rate(), &|| plain.load().rate()]);
        compared(&format!("{} app, calls/s", app.name), rates, "", "nginx, the same", Target::AtLeast(least));
    }
}
