//! JWTs, from an OpenID Connect issuer or with a verification URL.

use jsonwebtoken::{Algorithm, EncodingKey};
use meitner_harness::operator::operator;
use meitner_harness::providers::{Key, shared};
use meitner_harness::{Answer, HELLO, at_once, platform, send, wait_until};
use serde_json::{Value, json};

fn status_with(token: &str) -> Answer {
    platform().signed_in(token).get("/ns/status")
}

fn auth(body: Value) -> Answer {
    send("POST", &format!("{}/console/api/auth", platform().console), &[], body.to_string().as_bytes())
}

#[test]
fn a_jwts_subject_names_its_namespace_which_only_its_realm_opens() {
    let providers = shared();
    let by_subject = platform().tenant();
    let token = providers.token("prod", &by_subject.token);
    let expected =
        json!({ "ok": true, "env": "test", "namespace": by_subject.namespace(), "email": "ada@example.com" });
    assert_eq!(auth(json!({ "token": token })).is(200).json(), expected);
    let function = platform().signed_in(&token).python("def main(event, context): return event['headers']");
    let url = format!("{}/fn{}", platform().console, function.route);
    assert!(!send("GET", &url, &[("Authorization", &format!("Bearer {token}"))], b"").is(200).text().contains(&token));

    assert_eq!(platform().signed_in(&providers.token("dev", &by_subject.token)).names("functions"), [function.name]);
    status_with(&providers.token("test", &by_subject.token)).fails(401, "another identity");
    by_subject.get("/functions").fails(401, "another identity");
}

#[test]
fn a_demo_token_that_comes_first_keeps_no_subject_out_and_shares_nothing_with_it() {
    let demo = platform().tenant();
    let planted = demo.python(HELLO);
    let real = platform().signed_in(&shared().token("prod", &demo.token));
    let namespace = auth(json!({ "token": real.token })).is(200).json()["namespace"].as_str().unwrap().to_owned();
    assert_ne!(namespace, demo.namespace());
    assert_eq!(real.names("functions"), [""; 0]);
    let own = real.python(HELLO);
    own.get("").is(200);
    demo.send("GET", &format!("/fn{}", own.route), &[], b"").fails(404, "route");
    assert_eq!(demo.names("functions"), [planted.name]);
    status_with(&shared().token("test", &demo.token)).fails(401, "another identity");

    // The subject names its own tenant to the operator, and keeps that tenant and its bar when the other is gone.
    assert_eq!(operator().json(&format!("quota {}", demo.token))["functions"]["used"], 1);
    operator().run(&format!("delete {} --yes", demo.namespace()));
    operator().run(&format!("unbar {}", demo.namespace()));
    assert_eq!(real.names("functions"), [own.name]);
    operator().run(&format!("delete {} --yes", demo.token));
    assert_eq!(operator().about("bars", &namespace).len(), 1);
    real.get("/functions").fails(403, "barred");
}

#[test]
fn a_jwt_that_fails_a_check_is_refused_with_the_cause_and_is_no_demo_token() {
    let providers = shared();
    let subject = platform().tenant().token;
    let now = jiff::Timestamp::now().as_second();
    for (claim, value, cause) in [
        ("exp", json!(now - 1), "expired"),
        ("exp", Value::Null, "no exp"),
        ("nbf", json!(now + 600), "not valid yet"),
        ("aud", json!("another"), "audience"),
        ("aud", Value::Null, "no aud"),
        ("sub", Value::Null, "no sub"),
    ] {
        let mut claims = providers.claims("prod", &subject);
        claims[claim] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        status_with(&providers.vouch("prod", &claims)).fails(401, cause);
    }

    let claims = providers.claims("prod", &subject);
    let real = providers.state("prod").keys[0].clone();
    let stranger = Key::new(Algorithm::RS256);
    status_with(&stranger.sign(&claims)).fails(401, "no such key");
    status_with(&Key { header: real.header.clone(), ..stranger }.sign(&claims)).fails(401, "signature");
    let mut shared_secret = Key { secret: EncodingKey::from_secret(b"guessed").unwrap(), ..real.clone() };
    shared_secret.header.alg = Algorithm::HS256;
    status_with(&shared_secret.sign(&claims)).fails(401, "signature");
    let payload = real.sign(&claims).split('.').nth(1).unwrap().to_owned();
    status_with(&format!("eyJhbGciOiJub25lIn0.{payload}.")).fails(401, "not signed");
    status_with(&real.sign(&providers.claims("dev", &subject))).fails(401, "401");
    let foreign = real.sign(&providers.claims("elsewhere", &subject));
    auth(json!({ "token": foreign, "env": "prod" })).fails(401, "another issuer");
}

#[test]
fn a_jwt_of_no_known_issuer_needs_the_provider_that_env_names_and_the_default() {
    let providers = shared();
    let vouched_by = |name| providers.vouch(name, &json!({ "sub": platform().tenant().token }));
    auth(json!({ "token": vouched_by("test") }))
        .fails(401, "provider test accepts")
        .fails(401, "provider dev does not");
    auth(json!({ "token": vouched_by("dev") })).fails(401, "provider test does not");
    let of_both = vouched_by("test");
    providers.state("dev").tokens.push(of_both.clone());
    auth(json!({ "token": of_both })).is(200);
    status_with(&of_both).is(200);
    auth(json!({ "token": vouched_by("test"), "env": "dev" })).fails(401, "provider dev");
    assert_eq!(auth(json!({ "token": vouched_by("dev"), "env": "dev" })).is(200).json()["env"], "dev");
    status_with(&vouched_by("test")).fails(401, "provider dev");

    let token = vouched_by("dev");
    for _ in 0..5 {
        status_with(&token).is(200);
    }
    assert_eq!(providers.state("dev").asked.iter().filter(|asked| **asked == token).count(), 1);
}

#[test]
fn an_issuers_keys_rotate_and_outlast_its_outage() {
    let providers = shared();
    let subject = platform().tenant().token;
    let issuer = || providers.state("rotating");
    let new_token = || providers.token("rotating", &subject);
    let old = new_token();
    status_with(&old).is(200);
    issuer().keys.push(Key::new(Algorithm::ES256));
    status_with(&new_token()).is(200);
    issuer().keys.remove(0);
    wait_until("the old key to be forgotten", || status_with(&old).status == 401);

    // Tokens that come together share a fetch, or two if one had begun.
    let unknown = Key::new(Algorithm::ES256).sign(&providers.claims("rotating", &subject));
    issuer().asked.clear();
    assert_eq!(at_once(20, |_| status_with(&unknown).status), [401; 20]);
    assert!(issuer().asked.iter().filter(|path| *path == "keys").count() < 10);

    issuer().is_down = true;
    issuer().asked.clear();
    wait_until("a fetch to fail", || status_with(&new_token()).is(200).status == 200 && !issuer().asked.is_empty());
    issuer().keys.push(Key::new(Algorithm::ES256));
    assert_eq!(status_with(&new_token()).fails(503, "provider rotating").header("retry-after"), "1");
    issuer().is_down = false;
    status_with(&new_token()).is(200);
}

#[test]
fn a_verification_urls_outage_spares_those_who_were_signed_in_and_its_refusal_does_not() {
    let providers = shared();
    let subject = platform().tenant().token;
    let verifier = || providers.state("fickle");
    let token = providers.token("fickle", &subject);
    status_with(&token).is(200);
    verifier().is_down = true;
    wait_until("a question to fail", || status_with(&token).is(200).status == 200 && verifier().asked.len() > 1);
    status_with(&providers.token("fickle", &subject)).fails(503, "provider fickle");
    verifier().tokens.clear();
    verifier().is_down = false;
    wait_until("the token to be refused", || status_with(&token).status == 401);
}
