//! Finding files and text, reading with numbers, and images.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::{Project, assert_mentions};

fn sources() -> Project {
    let project = Project::checkout();
    project.write(".gitignore", "build/");
    project.write("src/app.py", "a\nb\nTotal\nc\nd\ne\nf\ntotal\ntotal\ng");
    for path in ["src/deep/util.py", "src/view.tsx", "build/out.py", "top.py"] {
        project.write(path, "total");
    }
    project
}

#[test]
fn a_glob_finds_files_however_a_model_writes_it() {
    let project = sources();
    let mut client = project.serve_stock("reviewer");
    for (arguments, found) in [
        (json!({"pattern": "*.py"}), "src/app.py src/deep/util.py top.py"),
        (json!({"pattern": "./*.py"}), "top.py"),
        (json!({"pattern": "src/*.{py,tsx}"}), "src/app.py src/view.tsx"),
        (json!({"pattern": project.path("src/**/*.py")}), "src/app.py src/deep/util.py"),
        (json!({"pattern": "deep/*", "path": "src"}), "src/deep/util.py"),
        (json!({"pattern": "deep/"}), "src/deep/util.py"),
        (json!({"pattern": "*", "path": "build"}), "build/out.py"),
    ] {
        let listed = client.call_with("find_files", arguments).text();
        assert_eq!(Vec::from_iter(listed.lines()).join(" "), found);
    }
    let mut find = |pattern| client.call_with("find_files", json!({"pattern": pattern}));
    assert_mentions(&find("HEAD").text(), &["no file matches", ".gitignore"]);
    assert_mentions(&find("a[").failure(), &["`pattern` is not a usable glob"]);
}

#[test]
fn a_search_can_be_narrowed_widened_and_continued() {
    let project = sources();
    let mut client = project.serve_stock("reviewer");
    let mut search = |more: serde_json::Value| {
        let mut arguments = json!({"pattern": "total", "glob": "app.py"});
        arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        client.call_with("search_files", arguments).text().replace("src/app.py", "")
    };
    assert_eq!(search(json!({})), ":8:total\n:9:total\n");
    assert_eq!(
        search(json!({"ignore_case": true, "context": 1})),
        "-2-b\n:3:Total\n-4-c\n--\n-7-f\n:8:total\n:9:total\n-10-g\n"
    );
    let first = search(json!({"ignore_case": true, "context": 1, "limit": 1}));
    assert!(
        first.starts_with("-2-b\n:3:Total\n-4-c\n[more matches") && first.ends_with("offset 2]"),
        "{first}"
    );
    assert_eq!(
        search(json!({"ignore_case": true, "offset": 2, "limit": 2})),
        ":8:total\n:9:total\n"
    );
    assert_eq!(
        search(json!({"pattern": "l\\nt.*?g", "multiline": true})),
        ":8:total\n:9:total\n:10:g\n"
    );
    assert_eq!(search(json!({"files_only": true, "glob": "!*.py"})), "src/view.tsx\n");
    assert_eq!(
        search(json!({"files_only": true, "glob": "*.py", "offset": 2})),
        "src/deep/util.py\ntop.py\n"
    );
}

#[test]
fn arguments_are_taken_as_models_send_them_and_rules_see_that_reading() {
    let project = sources();
    project.config(
        "version = 2\n[roles.dev]\nextends = 'stock:implementor'\n\
         rules = [{ tool = 'read_file', require = '!has(args.offset) || args.offset < 5' }]",
    );
    let mut client = project.serve("dev");
    let mut read = |offset| {
        let arguments =
            json!({"path": "src/app.py", "offset": offset, "limit": 1.0, "line_numbers": "true"});
        client.call_with("read_file", arguments)
    };
    assert!(read(json!("2")).text().starts_with("     2\tb\n"));
    assert!(read(json!(null)).text().starts_with("     1\ta\n"));
    assert_mentions(&read(json!("7")).failure(), &["a rule of this role requires"]);
    assert_mentions(&read(json!("two")).failure(), &["`offset`", "integer"]);

    let edits = r#"[{"path": "a.txt", "old_text": "one", "new_text": "[1]", "all": null}]"#;
    client.call_with("apply_edits", json!({"edits": edits})).text();
    assert_eq!(project.read("a.txt"), "[1]\n");
    assert_mentions(
        &client.call_with("git_status", json!({"path": "src"})).failure(),
        &["`path`", "none"],
    );
}

#[test]
fn an_image_is_shown_whole_unless_no_model_could_take_it() {
    let png = |width: u32, bytes: usize| {
        let mut png =
            [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &width.to_be_bytes(), &[0, 0, 0, 9]].concat();
        png.resize(bytes, 0);
        png
    };
    let project = Project::checkout();
    project.config("version = 2\n[roles.dev]\nextends = 'stock:reviewer'\nmax_output = '1KiB'");
    project.write_bytes("shot", png(16, 200_000));
    project.write_bytes("wide.png", png(9000, 100));
    project.write_bytes("heavy.png", png(16, 4 << 20));
    project.write("words.gif", "GIF89a is a format for images");
    let mut client = project.serve("dev");
    let mut read = |path| client.call_with("read_file", json!({"path": path}));

    let shown = read("shot");
    let data = BASE64_STANDARD.encode(png(16, 200_000));
    assert_eq!(
        shown.result()["content"][0],
        json!({"type": "image", "mimeType": "image/png", "data": data})
    );
    assert_mentions(&shown.text(), &["16 by 9"]);
    assert_mentions(&read("wide.png").failure(), &["9000 by 9", "8000"]);
    assert_mentions(&read("heavy.png").failure(), &["image", "limit"]);
    assert_mentions(&read("words.gif").text(), &["is a format"]);
}
