//! A built-in runtime: one container, whose first process is the agent.

use meitner_cells::writable_folders;
use meitner_resources::Language;
use meitner_resources::quantity::Size;
use serde_json::{Value, json};

use super::merge::lay_over;
use super::pod::{CellTemplate, Order, USER};

pub const LINK_PORT: u16 = 8000;
pub const CONTAINER: &str = "cell";

impl CellTemplate {
    pub(super) fn built_in(&self, order: &Order<'_>, language: Language) -> Value {
        let is_job = order.group.is_job;
        let (images, size) = match &order.design.function {
            _ if is_job => (&self.job_images, self.job_size),
            Some(_) => (&self.images, self.size.with(order.design.sizing())),
            None => (&self.images, self.size),
        };
        let mut container = json!({ "name": CONTAINER, "image": images.get(&language) });
        // The rest is about an image that does not run.
        for layer in order.overrides().layers() {
            lay_over(
                &mut container,
                json!({ "env": layer.env, "envFrom": layer.env_from, "volumeMounts": layer.volume_mounts }),
            );
        }
        let arguments = ["agent", language.name(), "--job"];
        lay_over(&mut container, self.agent(&arguments[..2 + usize::from(is_job)], size));

        // In memory, where they count towards the cell's limit and cannot fill the node's disk.
        let volumes = writable_folders(is_job, size.max_bytes).map(|(folder, bytes)| {
            let name = folder.trim_start_matches('/');
            lay_over(&mut container, json!({ "volumeMounts": [{ "name": name, "mountPath": folder }] }));
            json!({ "name": name, "emptyDir": { "medium": "Memory", "sizeLimit": Size(bytes).quantity() } })
        });
        let user = json!({ "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER });
        json!({ "securityContext": user, "containers": [container], "volumes": volumes })
    }
}
