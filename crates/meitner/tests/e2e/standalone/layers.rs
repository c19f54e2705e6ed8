//! Layers that need a server of their own.

use std::fs;

use meitner_harness::archive::zip;
use meitner_harness::{Launch, assert_has, has_language, host_address, mock, run};

use crate::everywhere::layers::{build_log, layer_of};
use crate::everywhere::warm::{READY, from_a_new_instance};

/// Writes an index with one gem of many files to the folder that it is given.
const MAKE_INDEX: &str = r##"
require "fileutils"; require "rubygems/package"; require "zlib"
Dir.chdir(ARGV[0])
FileUtils.mkdir_p(%w[lib/heavy gems quick/Marshal.4.8])
12.times { File.write("lib/heavy/part#{_1}.rb", "") }
File.write("lib/heavy.rb", 'REQUIRED_IN = Process.pid; 12.times { require "heavy/part#{_1}" }; sleep 0.01')
spec = Gem::Specification.new("heavy", "1.0") { |it| it.summary = "-"; it.authors = ["-"]; it.files = Dir["lib/**/*.rb"] }
Gem::Package.build(spec, true, false, "gems/heavy-1.0.gem")
File.binwrite("quick/Marshal.4.8/heavy-1.0.gemspec.rz", Zlib.deflate(Marshal.dump(spec)))
File.binwrite("specs.4.8.gz", Zlib.gzip(Marshal.dump([["heavy", spec.version, "ruby"]])))
File.binwrite("prerelease_specs.4.8.gz", Zlib.gzip(Marshal.dump([])))
"##;

#[test]
fn a_rack_apps_gems_are_installed_once_and_required_once() {
    if !has_language("ruby") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    run("ruby", &["-e", MAKE_INDEX, folder.path().to_str().unwrap()]);
    let index = mock::serve(host_address().into(), move |asked| match fs::read(folder.path().join(&asked.path[1..])) {
        Ok(file) => (200, "application/octet-stream", file),
        Err(_) => (404, "text/plain", Vec::new()),
    });
    let server = Launch::demo().env("MEITNER_RUBYGEMS_INDEX", format!("http://{index}")).start();
    let project = |text: &str| {
        let app = format!(
            "require 'heavy'
            run ->(env) {{ exit!(1) unless env['QUERY_STRING'].empty?; [200, {{}}, [['{text}', REQUIRED_IN != Process.pid].to_s]] }}"
        );
        zip(&[("Gemfile", "source 'https://rubygems.org'\ngem 'heavy'".into()), ("config.ru", app)])
    };
    let fields = [("language", "ruby"), ("interface", "rack")];
    let function = server.platform.tenant().deploy_archive(&fields, &project("first"));
    assert_has(&build_log(&function), "Installing heavy 1.0");
    assert_eq!(function.get("").is(200).text(), r#"["first", false]"#);
    function.logged(READY);
    assert_eq!(from_a_new_instance(&function)[1], true, "{:#?}", function.log(""));

    function.update_archive(&[], &project("second")).is(200);
    assert_has(&build_log(&function), "those of an earlier build are used");
    assert_eq!(function.get("").is(200).text(), r#"["second", true]"#);
}

#[test]
fn a_layer_that_is_lost_is_installed_again_by_the_next_deploy() {
    let launch = Launch::demo();
    let server = launch.start();
    let archive =
        zip(&[("requirements.txt", "six"), ("main.py", "import six\ndef main(event, context): return 'six'")]);
    let mut function = server.platform.tenant().deploy_archive(&[], &archive);
    let layer = layer_of(&function);
    drop(server);
    let tenants = fs::read_dir(launch.path("data/archives")).unwrap().flatten();
    assert_eq!(tenants.filter(|tenant| fs::remove_file(tenant.path().join(&layer)).is_ok()).count(), 1);

    let server = launch.start();
    function.tenant.platform = server.platform.clone();
    function.invoke().fails(502, "names an archive that the tenant does not have");
    function.update_archive(&[], &archive).is(200);
    assert_has(&build_log(&function), "Installed 1 package");
    assert_eq!(function.get("").is(200).text(), "six");
}
