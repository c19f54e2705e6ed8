//! A built-in runtime: one container, whose first process is the agent.

use std::path::Path;

use meitner_cells::writable_folders;
use meitner_resources::Language;
use meitner_resources::quantity::Size;
use meitner_wire::home;
use serde_json::{Value, json};

use super::merge::lay_over;
use super::pod::{CellTemplate, Order, USER};

pub const LINK_PORT: u16 = 8000;
pub const CONTAINER: &str = "cell";
/// Each volume there has its number as its name.
pub const MOVED_VOLUMES_DIR: &str = "/mnt/meitner";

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
        let moved = if is_job { Vec::new() } else { move_volumes(&mut container) };
        let mut arguments = vec!["agent", language.name()];
        arguments.extend(is_job.then_some("--job").or(order.design.function.as_ref().map(|_| "--alone")));
        arguments.extend(order.group.needs_landlock().then_some("--needs-landlock"));
        arguments.extend(moved.iter().flat_map(|path| ["--moved-volume", path]));
        lay_over(&mut container, self.agent(&arguments, size));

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

/// Nothing can be mounted in the folders that are links to each function's own, so such volumes go elsewhere, and the agent links
/// to them. Gives where they belong.
fn move_volumes(container: &mut Value) -> Vec<String> {
    let (mut moved, links) = (Vec::new(), home::links("/".as_ref()));
    let Some(mounts) = container.get_mut("volumeMounts").and_then(Value::as_array_mut) else { return moved };
    let path_of = |mount: &Value| Path::new("/").join(mount["mountPath"].as_str().unwrap_or_default());
    // The folders themselves are the platform's.
    mounts.retain(|mount| links.iter().all(|(link, _)| path_of(mount) != *link));
    for mount in mounts {
        let path = path_of(mount);
        if links.iter().any(|(link, _)| path.starts_with(link)) {
            mount["mountPath"] = format!("{MOVED_VOLUMES_DIR}/{}", moved.len()).into();
            // Kubernetes would read `$(NAME)` in an argument as a variable.
            moved.push(path.display().to_string().replace('$', "$$"));
        }
    }
    moved
}
