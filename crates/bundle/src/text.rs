//! The one place where users' source files and manifests become clean text.
//!
//! Code passes [`tidy`] whenever it is written into a cell, whether to run, to be built or to be checked. So no runtime
//! has to know how editors on Windows save files.

use std::borrow::Cow;

use meitner_resources::Language;

const UTF_8_MARK: &[u8] = "\u{feff}".as_bytes();
/// Go allows carriage returns only in source files.
const GO_MANIFESTS: [&str; 4] = ["go.mod", "go.sum", "go.work", "go.work.sum"];
const GO_VENDOR_LIST: &str = "vendor/modules.txt";
/// Besides the manifests, the files that say how a project is built or started.
const PROJECT_FILES: [&str; 13] = [
    "composer.lock",
    "Gemfile.lock",
    "config.ru",
    "uv.lock",
    "poetry.lock",
    "Pipfile.lock",
    "pnpm-lock.yaml",
    "yarn.lock",
    "tsconfig.json",
    "Procfile",
    ".python-version",
    ".nvmrc",
    ".node-version",
];

/// Source files, manifests and scripts become UTF-8 with no byte-order mark. Scripts and Go's manifests lose CRLF too.
/// Any other file stays byte for byte.
pub fn tidy<'a>(path: &str, content: &'a [u8]) -> Cow<'a, [u8]> {
    let unmarked = content.strip_prefix(UTF_8_MARK).unwrap_or(content);
    if !is_source_or_manifest(path) && !unmarked.starts_with(b"#!") {
        return content.into();
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(content);
    if is_malformed {
        // It may be in Latin-1, or be a script that carries an archive. Decoding would damage both.
        return unmarked.into();
    }
    if must_lose_crlf(path, &text) {
        return text.replace("\r\n", "\n").into_bytes().into();
    }
    match text {
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => text.into_bytes().into(),
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn is_source_or_manifest(path: &str) -> bool {
    let name = file_name(path);
    Language::ALL.into_iter().any(|language| language.can_load(name) || language.manifests().contains(&name))
        || PROJECT_FILES.contains(&name)
        || is_go_manifest(path)
}

fn is_go_manifest(path: &str) -> bool {
    GO_MANIFESTS.contains(&file_name(path)) || path == GO_VENDOR_LIST
}

fn must_lose_crlf(path: &str, text: &str) -> bool {
    let is_script = text.starts_with("#!") || Language::Binary.has_file(path);
    // The first line tells how the script was saved. If that ends in LF, a later CRLF is meant.
    let is_from_windows = || text.split_once('\n').is_some_and(|(first_line, _)| first_line.ends_with('\r'));
    is_go_manifest(path) || is_script && is_from_windows()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_would_not_run_is_mended() {
        let utf16 = b"\xFF\xFEa\0=\0\xFC\0";
        assert_eq!(*tidy("main.py", utf16), *"a=ü".as_bytes());
        assert_eq!(*tidy("data.txt", utf16), *utf16);
        assert_eq!(*tidy("run", b"\xEF\xBB\xBF#!/bin/sh\r\necho\r\n"), *b"#!/bin/sh\necho\n");
        assert_eq!(*tidy("run.sh", b"echo '\n\r\n'"), *b"echo '\n\r\n'");
        assert_eq!(*tidy("data.csv", b"a\r\nb\r\n"), *b"a\r\nb\r\n");
    }

    #[test]
    fn source_files_and_manifests_lose_any_mark_and_keep_their_line_ends() {
        let marked: [&[u8]; 3] = [b"\xEF\xBB\xBFa\r\n", b"\xFF\xFEa\0\r\0\n\0", b"\xFE\xFF\0a\0\r\0\n"];
        for path in ["lib/a.php", "a.mjs", "requirements.txt", "vendor/a/package.json", "composer.lock", "Gemfile"] {
            for content in marked {
                assert_eq!(*tidy(path, content), *b"a\r\n", "{path}");
            }
        }
    }

    #[test]
    fn the_manifests_of_go_lose_crlf() {
        for path in ["go.mod", "words/go.mod", "go.sum", "go.work", "vendor/modules.txt"] {
            assert_eq!(*tidy(path, b"\xEF\xBB\xBFa\nb\r\n"), *b"a\nb\n", "{path}");
        }
    }

    #[test]
    fn data_and_what_is_not_text_are_never_damaged() {
        let untouched: [(&str, &[u8]); 5] = [
            ("data.csv", b"\xEF\xBB\xBFa\r\n"),
            ("data.json", b"\xEF\xBB\xBF{}"),
            ("latin.py", b"# coding: latin-1\r\nword = 'caf\xE9'\r\n"),
            ("installer.sh", b"#!/bin/sh\r\nexit\r\n\x1F\x8B\r\n"),
            ("odd_length.js", b"\xFF\xFEa\0b"),
        ];
        for (path, content) in untouched {
            assert_eq!(*tidy(path, content), *content, "{path}");
        }
        assert_eq!(*tidy("latin.php", b"\xEF\xBB\xBF<?php // caf\xE9"), *b"<?php // caf\xE9");
    }
}
