fn main() {
    // `include_dir!` does not notice files that were added.
    for language in ["python", "nodejs", "go", "php", "ruby", "binary"] {
        println!("cargo::rerun-if-changed=../../runtimes/{language}/src");
    }
}
