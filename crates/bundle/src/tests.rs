use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::{PermissionsExt, symlink};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::*;

/// Content that starts with `-> ` makes a link.
fn zip(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for &(name, content) in entries {
        match content.strip_prefix("-> ") {
            Some(target) => zip.add_symlink(name, target, SimpleFileOptions::default()).unwrap(),
            None => {
                zip.start_file(name, SimpleFileOptions::default()).unwrap();
                zip.write_all(content.as_bytes()).unwrap();
            }
        }
    }
    zip.finish().unwrap().into_inner()
}

fn files(content: &[u8], entrypoint: &str) -> Result<Vec<String>, String> {
    let mut bundle = Bundle::open(content, Root::For(entrypoint), 1000).map_err(|error| error.to_string())?;
    bundle.verify().map_err(|error| error.to_string())?;
    Ok(bundle.files().map(String::from).collect())
}

#[test]
fn a_wrapping_folder_is_the_root_unless_the_entrypoint_goes_through_it() {
    for (names, entrypoint, expected) in [
        (&["a/b/main.py", "__MACOSX/a/._main.py", ".DS_Store"][..], "main.main", "main.py"),
        (&["main/main.py"], "main.main", "main.py"),
        (&[".\\app\\lib\\x.js"], "lib/x.run", "lib/x.js"),
        (&["app/views.py"], "app.views.main", "app/views.py"),
        (&["project/app/__init__.py"], "app.main", "app/__init__.py"),
        (
            &["shop/shop/__init__.py", "shop/shop/app.py", "shop/README.md"],
            "shop.app.main",
            "README.md shop/__init__.py shop/app.py",
        ),
        (&["shop/shop/app.py"], "shop.app.main", "shop/app.py"),
        (&["shop/shop/app.py"], "shop.shop.app.main", "shop/shop/app.py"),
        (&["shop/app.py", "shop/shop/app.py"], "shop.app.main", "shop/app.py shop/shop/app.py"),
        (&["shop/shop/api/index.js"], "shop/api.run", "shop/api/index.js"),
        (&["bin/bin/run.sh"], "./bin/run.sh", "bin/run.sh"),
    ] {
        let entries = Vec::from_iter(names.iter().map(|&name| (name, "")));
        assert_eq!(files(&zip(&entries), entrypoint).unwrap().join(" "), expected);
    }
}

#[test]
fn nothing_leads_outside() {
    for (entries, cause) in [
        (&[("../x", "")][..], "outside"),
        (&[("a\\..\\..\\x", "")], "outside"),
        (&[("/etc/x", "")], "outside"),
        (&[("C:\\x", "")], "outside"),
        (&[("x", "-> /etc/passwd")], "leads outside"),
        (&[("wrapper/x", "-> ../y")], "leads outside"),
        (&[("here", "-> ."), ("up", "-> here/..")], "leads outside"),
        (&[("a", "-> b"), ("b", "-> a")], "circle"),
        (&[("a", "-> ."), ("a/b", "")], "also a file or a link"),
        (&[("__MACOSX/x", "")], "no files"),
    ] {
        let error = files(&zip(entries), "").unwrap_err();
        assert!(error.contains(cause), "{entries:?}: {error}");
    }
}

#[test]
fn a_zip_that_lies_about_its_size_is_not_unpacked_past_it() {
    let mut content = zip(&[("a", &"0".repeat(100_000))]);
    assert!(files(&content, "").unwrap_err().contains("limit of 1000 bytes"));
    let directory = content.windows(4).rposition(|magic| magic == b"PK\x01\x02").unwrap();
    content[directory + 24..][..4].copy_from_slice(&10u32.to_le_bytes());
    assert!(files(&content, "").unwrap_err().contains("damaged"));
}

#[test]
fn modes_and_links_outlive_packing_and_unpacking() {
    let from = tempfile::tempdir().unwrap();
    let to = tempfile::tempdir().unwrap();
    fs::create_dir_all(from.path().join("bin/empty")).unwrap();
    for (name, mode) in [("bin/tool", 0o755), ("data", 0o644)] {
        fs::write(from.path().join(name), name).unwrap();
        fs::set_permissions(from.path().join(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    symlink("../data", from.path().join("bin/link")).unwrap();

    Bundle::open(&pack(from.path(), 1000).unwrap(), Root::At(""), 1000).unwrap().unpack(to.path()).unwrap();
    let is_executable = |name| fs::metadata(to.path().join(name)).unwrap().permissions().mode() & 0o100 != 0;
    assert_eq!(["bin/tool", "data", "bin/empty"].map(is_executable), [true, false, true]);
    assert_eq!(fs::read_link(to.path().join("bin/link")).unwrap().to_str(), Some("../data"));
    assert_eq!(fs::read_to_string(to.path().join("bin/link")).unwrap(), "data");
}

#[test]
fn an_archive_of_many_batches_unpacks_whole_and_packs_to_the_same_bytes() {
    let [first, second] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    for number in 0..700 {
        let folder = first.path().join(format!("{}", number % 9));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{number}.txt")), number.to_string()).unwrap();
    }
    let packed = pack(first.path(), 1 << 20).unwrap();
    Bundle::open(&packed, Root::At(""), 1 << 20).unwrap().unpack(second.path()).unwrap();
    assert_eq!(fs::read_to_string(second.path().join("6/699.txt")).unwrap(), "699");
    assert!(pack(second.path(), 1 << 20).unwrap() == packed);
}

#[test]
fn flattening_keeps_the_codes_paths_and_adds_the_rest_of_the_layers() {
    let code = zip(&[("a/own", "code"), ("b", "code"), ("c/d", "code"), ("link", "-> b")]);
    let layer = zip(&[("a/own", "layer"), ("a/more", "layer"), ("b/in", "layer"), ("c", "layer"), ("e", "-> a/more")]);
    let flat = flatten(&code, &layer).unwrap();
    assert_eq!(files(&flat, "").unwrap(), ["a/more", "a/own", "b", "c/d", "e", "link"]);
    let folder = tempfile::tempdir().unwrap();
    Bundle::open(&flat, Root::At(""), 1000).unwrap().unpack(folder.path()).unwrap();
    let read = |path| fs::read_to_string(folder.path().join(path)).unwrap();
    assert_eq!(["a/own", "link", "e"].map(read), ["code", "code", "layer"]);
}
