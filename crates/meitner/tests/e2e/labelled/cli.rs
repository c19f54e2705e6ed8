//! The command line, through the kubeconfig of a user who has rights in one namespace.

use meitner_harness::cli::Cli;
use meitner_harness::cluster::{HOME, shared};
use meitner_harness::{assert_has, send, wait_until};
use serde_json::{Value, json};

use crate::everywhere::cli as scripts;

#[test]
#[ignore = "long"]
fn a_confined_user_makes_calls_and_reads_functions() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    let cli = Cli::confined_to(&shop);
    scripts::functions_are_made_called_and_read(&cli, &shop.name);
    assert!(shop.names("packages.fission.io").is_empty());
    scripts::triggers_are_made_changed_and_deleted(&cli, &shop.name);
    cli.ok("watch create --name jobs --function old --type job");
    assert_has(&cli.ok("w list"), " job ");
    assert_eq!(cli.ok("watch delete --name jobs"), "trigger 'jobs' deleted\n");
    cli.ok("check --pre");

    let image = shop.server(0)["image"].take();
    let run =
        "fn runc --name web --port 8000 --graceperiod 1 --command 'python3 -u' --args '-m http.server 8000' --image";
    assert_eq!(cli.ok(&format!("{run} {}", image.as_str().unwrap())), "function 'web' created\n");
    wait_until("the container", || cli.run("fn test --name web -q first").code == Some(0));
    let mut follower = cli.start("fn log --name web -f");
    follower.prints("GET /?first=");
    cli.ok("fn test --name web -q second");
    follower.prints("GET /?second=");
    assert_eq!(follower.output().matches("GET /?second=").count(), 1);
    assert_has(&cli.ok("fn pods --name web"), " container ");
    cli.ok("fn updatec --name web --maxscale 2 --targetcpu 50");
    assert_has(&cli.json("fn get --name web").to_string(), r#""averageUtilization":50"#);
}

#[test]
#[ignore = "long"]
fn a_confined_user_stores_large_code() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    let cli = Cli::confined_to(&shop);
    scripts::packages_are_stored_built_and_read(&cli);
    scripts::spec_files_are_written_and_applied(&cli);
}

#[test]
fn a_confined_user_and_their_pass_open_nothing_else() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    let other = cluster.shop();
    let cli = Cli::confined_to(&shop);
    for command in ["fn list", "fn test --name hello", "fn log --name hello", "archive list"] {
        cli.fails(&format!("{command} -n {}", other.name), "forbidden");
    }
    cli.fails("fn list -A", "forbidden");
    let user = format!("--as system:serviceaccount:{}:developer", shop.name);
    for right in ["get services/console --subresource proxy", "create pods --subresource portforward"] {
        assert!(cluster.try_kubectl(&format!("auth can-i {right} -n {HOME} {user}"), "").is_err(), "{right}");
    }
    let admin = Cli::new().env("KUBECONFIG", &cluster.kubeconfig);
    let as_admin = |command: &str| format!("--kube-context {} {command}", cluster.context);
    assert_has(&admin.ok(&as_admin("fn list -A")), &other.name);
    assert_has(&admin.ok(&as_admin(&format!("check -n {HOME}"))), "the router has 1 of 1");
    admin.fails(&as_admin("archive list -n kube-public"), "is not a tenant");
    admin.fails(&as_admin("token create --username admin --password x"), "has no login");

    let (entrance, _forwarding) = cluster.forward("console", &json!(8083));
    let ask = |method, path: &str, pass: &str, body: Value| {
        send(method, &format!("{entrance}/console/api{path}"), &[("X-Meitner-Pass", pass)], body.to_string().as_bytes())
    };
    let name = meitner_resources::pass::proof_name("sesame");
    shop.put("Package", &name, json!({ "spec": { "environment": { "name": "none", "namespace": "" } } }));
    let trade =
        |namespace: &str, secret: &str| ask("POST", "/passes", "", json!({ "namespace": namespace, "secret": secret }));
    let refused = [(&other.name, "sesame"), (&shop.name, &name)];
    meitner_harness::at_once(2, |at| trade(refused[at].0, refused[at].1).fails(401, "no new Package"));
    let pass = trade(&shop.name, "sesame").is(200).json()["pass"].as_str().unwrap().to_owned();

    ask("GET", "/archives", &pass, Value::Null).is(200);
    ask("POST", "/functions/hello/test", &pass, json!({})).fails(404, "hello");
    let until = pass.split('.').nth(1).unwrap();
    for altered in [pass.replace(&shop.name, &other.name), pass.replace(until, "99999999999"), String::new()] {
        ask("GET", "/archives", &altered, Value::Null).fails(401, "pass");
    }
    for path in ["/secrets", "/tokens", "/resources/functions"] {
        ask("GET", path, &pass, Value::Null).fails(404, "only archives, data, calls and logs");
    }
    let console = format!("{}/console/api/archives", cluster.platform().console);
    send("GET", &console, &[("X-Meitner-Pass", &pass)], b"").fails(401, "token");
}
