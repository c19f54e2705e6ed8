fn main() {
    // `include_dir!` does not notice files that were added.
    for folder in ["src", "vendor"] {
        println!("cargo::rerun-if-changed=../../web/{folder}");
    }
}
