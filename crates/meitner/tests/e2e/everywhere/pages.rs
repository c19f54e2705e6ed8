use meitner_harness::cluster::Cluster;
use meitner_harness::{assert_has, platform, send};

#[test]
fn the_pages_come_compressed_cached_and_under_a_strict_policy() {
    // On a cluster only a console's admin port has the operator's page.
    let forwarded = Cluster::installed().map(|cluster| cluster.forward("console", &9090.into()));
    let admin = forwarded.as_ref().map_or(&platform().admin, |(address, _)| address);
    for (port, site) in [(&platform().console, "tenant"), (admin, "operator")] {
        let get = |path: &str, headers: &[(&str, &str)]| send("GET", &format!("{port}{path}"), headers, b"");
        assert_eq!(get("/", &[]).is(307).header("location"), "/console");
        let page = get("/console", &[]).is(200);
        assert_has(&page.text(), &format!("/console/src/{site}/main.js"));
        assert_eq!(get("/console/any/page", &[]).is(200).body, page.body);

        let policy = page.header("content-security-policy");
        assert!(!policy.contains("unsafe"), "{policy}");
        for rule in ["default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"] {
            assert_has(policy, rule);
        }
        assert_eq!(page.header("x-content-type-options"), "nosniff");

        let script = "/console/vendor/view.min.js";
        let plain = get(script, &[("Accept-Encoding", "gzip;q=0")]).is(200);
        let packed = get(script, &[("Accept-Encoding", "br, gzip")]).is(200);
        assert_eq!(packed.header("content-encoding"), "gzip");
        assert!(packed.body.len() < plain.body.len() / 2);
        assert!(get(script, &[("If-None-Match", plain.header("etag"))]).is(304).body.is_empty());
        get(script, &[("If-None-Match", page.header("etag"))]).is(200);

        for missing in ["/console/src/none.js", "/console/src/../package.json", "/console/api/none", "/consoles"] {
            get(missing, &[]).fails(404, "no such path");
        }
    }
}
