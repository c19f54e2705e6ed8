//! All that differs between languages.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use meitner_resources::Language;
use meitner_wire::Start;
use tokio::process::Command;

pub struct Recipe {
    pub files: Dir<'static>,
    /// Of `probe`, `fetch` and `main`. The shell runs those that end in `sh`.
    pub extension: &'static str,
    /// The file that pins the base packages.
    pub pins: &'static str,
    pub program: &'static str,
    /// What to install if `program` is missing.
    pub advice: &'static str,
    /// The interpreter's options for `probe` and `fetch`.
    pub options: &'static [&'static str],
    /// Its options for `main`, given the cell's memory in bytes.
    pub main_options: fn(u64) -> Vec<String>,
    /// The same for a process that is started for one function, if they differ.
    pub fresh_options: Option<&'static [&'static str]>,
    /// The starts of the names of the variables that its interpreter reads only when it starts.
    pub start_variables: &'static [&'static str],
    /// Its arguments for compiling a folder, which cells cannot write to.
    pub precompile: Option<&'static [&'static str]>,
    pub start: Start,
}

static PYTHON: Recipe = Recipe {
    files: include_dir!("$CARGO_MANIFEST_DIR/../../runtimes/python/src"),
    extension: "py",
    pins: "requirements.txt",
    program: "python3",
    advice: "Python 3.10 or newer (on Debian or Ubuntu: apt install python3 python3-pip)",
    options: &["-I"],
    main_options: |_| ["-I", "-S", "-u"].map(String::from).into(),
    // With -I it would ignore PYTHONPATH.
    fresh_options: Some(&["-s", "-S", "-u"]),
    start_variables: &["PYTHON"],
    precompile: Some(&["-I", "-S", "-m", "compileall", "-q"]),
    start: Start::Forked,
};

static NODEJS: Recipe = Recipe {
    files: include_dir!("$CARGO_MANIFEST_DIR/../../runtimes/nodejs/src"),
    extension: "js",
    pins: "packages/package-lock.json",
    program: "node",
    advice: "Node.js 20 or newer (on Debian or Ubuntu: apt install nodejs npm)",
    options: &[],
    // Told the limit, V8 collects garbage before the cell runs out.
    main_options: |bytes| vec![format!("--max-old-space-size={}", (bytes >> 20) * 2 / 3)],
    fresh_options: None,
    start_variables: &[
        "NODE_OPTIONS",
        "NODE_PATH",
        "NODE_EXTRA_CA_CERTS",
        "NODE_DEBUG",
        "NODE_NO_WARNINGS",
        "NODE_USE_",
        "UV_THREADPOOL_SIZE",
    ],
    precompile: None,
    start: Start::Spawned,
};

static GO: Recipe = Recipe {
    files: include_dir!("$CARGO_MANIFEST_DIR/../../runtimes/go/src"),
    extension: "sh",
    pins: "fetch.sh",
    program: "go",
    advice: "Go 1.22 or newer (https://go.dev/doc/install)",
    options: &[],
    main_options: |_| Vec::new(),
    fresh_options: None,
    start_variables: &[],
    precompile: None,
    start: Start::Compiled,
};

static PHP: Recipe = Recipe {
    files: include_dir!("$CARGO_MANIFEST_DIR/../../runtimes/php/src"),
    extension: "php",
    pins: "packages/composer.json",
    program: "php",
    advice: "PHP 8.1 or newer (on Debian or Ubuntu: apt install php-cli php-monolog php-guzzlehttp-psr7 composer unzip)",
    options: &["-d", "display_errors=stderr"],
    main_options: |_| Vec::new(),
    fresh_options: None,
    start_variables: &["PHPRC", "PHP_INI_SCAN_DIR"],
    precompile: None,
    start: Start::Spawned,
};

static RUBY: Recipe = Recipe {
    files: include_dir!("$CARGO_MANIFEST_DIR/../../runtimes/ruby/src"),
    extension: "rb",
    pins: "rack-version",
    program: "ruby",
    advice: "Ruby 3.1 or newer (on Debian or Ubuntu: apt install ruby ruby-dev ruby-rack)",
    options: &[],
    main_options: |_| Vec::new(),
    fresh_options: None,
    start_variables: &["RUBY"],
    precompile: None,
    start: Start::Forked,
};

/// Its `main` is the `meitner` binary.
static BINARY: Recipe = Recipe {
    files: include_dir!("$CARGO_MANIFEST_DIR/../../runtimes/binary/src"),
    extension: "sh",
    pins: "fetch.sh",
    program: "sh",
    advice: "a shell",
    options: &[],
    main_options: |_| Vec::new(),
    fresh_options: None,
    start_variables: &[],
    precompile: None,
    start: Start::Spawned,
};

impl Recipe {
    pub fn of(language: Language) -> &'static Self {
        match language {
            Language::Python => &PYTHON,
            Language::Nodejs => &NODEJS,
            Language::Go => &GO,
            Language::Php => &PHP,
            Language::Ruby => &RUBY,
            Language::Binary => &BINARY,
        }
    }

    pub fn script_path(&self, folder: &Path, name: &str) -> PathBuf {
        folder.join(name).with_extension(self.extension)
    }

    pub fn script(&self, interpreter: &Path, folder: &Path, name: &str) -> Command {
        let mut command = Command::new(if self.extension == "sh" { "/bin/sh".as_ref() } else { interpreter });
        command.args(self.options).arg(self.script_path(folder, name));
        command
    }
}
