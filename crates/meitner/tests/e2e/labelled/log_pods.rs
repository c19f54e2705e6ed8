//! The pods by which Fission's `fn pods` and `fn log` find a function that runs in a shared cell.

use meitner_harness::cluster::shared;
use meitner_harness::objects::literal;
use meitner_harness::{wait_for, wait_until};
use serde_json::json;

use super::workloads::python;

#[test]
#[ignore = "long"]
fn a_called_function_has_a_pod_with_fissions_labels_that_prints_its_lines_alone() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    python(&shop, json!({}));
    for name in ["cart", "till", "unused"] {
        let code = format!("def main(event, context):\n    print('a line of {name}')\n    return 'done'");
        shop.function(name, "python", json!({ "deployment": literal(code) }), json!({}));
    }
    let selector = |name: &str| {
        let uid = shop.get(&format!("function/{name}"))["metadata"]["uid"].take();
        format!("functionUid={},functionName={name},environmentName=python", uid.as_str().unwrap())
    };
    let [of_cart, of_till] = ["cart", "till"].map(selector);

    for (name, selector, other) in [("cart", &of_cart, "till"), ("till", &of_till, "cart")] {
        let log = wait_for("its line", || {
            for name in [other, name] {
                shop.ask(name).is(200);
            }
            let pod = shop.pods(selector).pop()?;
            let log = cluster.try_kubectl(&format!("logs -n {} {pod}", shop.name), "").ok()?;
            (log.matches(&format!("a line of {name}")).count() > 1).then_some(log)
        });
        assert!(!log.contains(other), "{log}");
    }
    assert_eq!(shop.pods("functionName=unused"), [""; 0]);
    shop.kubectl("delete function cart");
    wait_until("its pod to go", || shop.pods(&of_cart).is_empty());
    shop.unlabel();
    wait_until("all pods to go", || shop.names("pods").is_empty());
}
