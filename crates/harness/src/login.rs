//! The login on the router's ports.

use serde_json::json;

use super::{Answer, send};

pub fn log_in(port: &str, password: &str) -> Answer {
    let credentials = json!({ "username": "admin", "password": password }).to_string();
    send("POST", &format!("{port}/auth/login"), &[], credentials.as_bytes())
}

#[track_caller]
pub fn token(port: &str, password: &str) -> String {
    log_in(port, password).is(201).json()["accesstoken"].as_str().unwrap().into()
}

#[track_caller]
pub fn get_with(token: &str, url: &str) -> Answer {
    send("GET", url, &[("Authorization", &format!("Bearer {token}"))], b"")
}
