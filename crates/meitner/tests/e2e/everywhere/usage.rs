use meitner_harness::{assert_has, platform, wait_for, wait_until};
use serde_json::{Value, json};

#[test]
fn every_call_is_counted_once_by_whichever_way_it_comes() {
    let tenant = platform().tenant();
    let stranger = platform().tenant();
    let code = "import time\ndef main(event, context):\n  if event['path'] == '/raise': return '', 500\n  \
        if event['path'] == '/stream': return (b'x' * 100000 for _ in range(5))\n  time.sleep(0.05)\n  return 'hello', 404";
    let function = tenant.deploy(json!({ "code": code, "public": true }));
    function.post("application/octet-stream", &[0; 300_000]).is(404);
    function.get("/raise").is(500);
    assert_eq!(function.get("/stream").body.len(), 500_000);
    function.api("POST", "/test", json!({ "method": "POST", "body": "1234" })).is(200);
    let through_router = || platform().public("GET", &function.route).text() == "hello";
    wait_until("the router's port", through_router);
    // What has been counted outlives the function.
    function.api("DELETE", "", Value::Null).is(200);

    let usage = wait_for("the usage", || {
        let usage = tenant.get("/usage?period=minute").is(200).json();
        let totals = &usage["totals"];
        // The cell was there at least for as long as the function slept.
        let has_memory = totals["memory_mib_seconds"].as_f64() >= Some(768.0 * 0.15);
        (totals["calls"] == 5 && totals["bytes_out"] == 500_015 && has_memory).then_some(usage)
    });
    let totals = &usage["totals"];
    assert_eq!([&totals["errors"], &totals["bytes_in"]], [1, 300_004]);
    assert!(totals["cold_starts"].as_u64() >= Some(1), "{totals}");
    assert!(totals["run_ms"].as_f64() >= Some(150.0) && totals["max_ms"].as_f64() >= Some(50.0), "{totals}");
    assert_eq!(usage["functions"][0]["function"], function.name);
    assert!(usage["cells"][0]["memory_mib_seconds"].is_f64(), "{usage}");
    assert_eq!(usage["quotas"]["functions"], json!({ "used": 0, "limit": 20 }));
    for period in ["hour", "day", "month"] {
        let usage = tenant.get(&format!("/usage?period={period}&from=70d&function={}", function.name)).is(200).json();
        assert_eq!((&usage["totals"]["calls"], &usage["cells"]), (&json!(5), &json!([])));
    }
    let months = tenant.get("/usage?period=month&from=2024-02-10T00:00:00+02:00&to=2024-04-01").is(200).json();
    assert_eq!([&months["from"], &months["to"]], ["2024-02-01T00:00:00Z", "2024-04-01T00:00:00Z"]);
    assert_eq!([&months["totals"]["calls"], &stranger.get("/usage").json()["totals"]["calls"]], [0, 0]);

    let csv = tenant.get("/usage?format=csv").is(200);
    assert_has(csv.header("content-type"), "text/csv");
    let text = csv.text();
    let rows: Vec<_> = text.lines().map(|line| line.split(',').collect::<Vec<_>>()).collect();
    assert!(rows.iter().all(|row| row.len() == rows[0].len()) && rows[0][4] == "calls", "{text}");
    assert_eq!(rows[1..].iter().map(|row| row[4].parse::<u64>().unwrap()).sum::<u64>(), 5);
    for query in ["period=week", "format=xml", "from=soon", "from=2020-01-01", "from=1h&to=2h"] {
        tenant.get(&format!("/usage?{query}")).fails(400, query.split('=').next().unwrap());
    }
}
