use meitner_harness::{platform, send};

#[test]
fn the_description_is_whole_and_each_of_its_routes_needs_a_token() {
    let base = format!("{}/console/api", platform().console);
    let answer = send("GET", &format!("{base}/openapi.json"), &[], b"").is(200);
    let text = answer.text();
    let document = answer.json();
    for reference in text.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
    let mut operations = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            assert!(
                operation["summary"].is_string()
                    && operation["responses"].as_object().unwrap().len() == 2 + usize::from(path.ends_with("/invoke")),
                "{operation}"
            );
            let url = format!("{base}{}", path.replace(['{', '}'], ""));
            send(&method.to_uppercase(), &url, &[], br#"{"token": "short"}"#).fails(401, "token");
            operations += 1;
        }
    }
    assert_eq!(operations, 55);
}
