//! A canary from the function `old` to `new`, on the public route `/shop`.

use serde_json::{Value, json};

use super::{Tenant, wait_for};

pub struct Canary<'a>(&'a Tenant);

impl<'a> Canary<'a> {
    pub fn start(tenant: &'a Tenant, new_code: &str, increment: i64) -> Self {
        tenant.deploy(json!({ "name": "old" }));
        tenant.deploy(json!({ "name": "new", "code": new_code }));
        let weights = json!({ "type": "function-weights", "name": "", "functionweights": { "old": 100, "new": 0 } });
        let trigger = json!({
            "metadata": { "name": "shop", "annotations": { "meitner.io/public": "true" } },
            "spec": { "relativeurl": "/shop", "methods": ["GET"], "functionref": weights },
        });
        tenant.api("POST", "/resources/httptriggers", trigger).is(201);
        let spec = json!({
            "trigger": "shop", "oldfunction": "old", "newfunction": "new", "weightincrement": increment, "duration": "1s",
            "failurethreshold": 10,
        });
        let config = json!({ "metadata": { "name": "next" }, "spec": spec, "status": { "status": "pending" } });
        tenant.api("POST", "/resources/canaryconfigs", config).is(201);
        Self(tenant)
    }

    pub fn weights(&self) -> Value {
        self.0.get("/resources/httptriggers/shop").is(200).json()["spec"]["functionref"]["functionweights"].take()
    }

    #[track_caller]
    pub fn ends(&self, status: &str, new_weight: i64) {
        let reached = wait_for("the canary to end", || {
            let mut config = self.0.get("/resources/canaryconfigs/next").is(200).json();
            Some(config["status"]["status"].take()).filter(|status| status != "pending")
        });
        assert_eq!((reached, self.weights()), (json!(status), json!({ "new": new_weight, "old": 100 - new_weight })));
    }
}
