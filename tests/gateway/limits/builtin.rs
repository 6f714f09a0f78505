//! The size of what the built-in tools take and show, under a memory cap.

use std::fs;

use serde_json::{Value, json};

use crate::support::memory_cap::*;
use crate::support::{Client, Project, assert_mentions, assert_omits};

fn implementor(project: &Project) -> Client {
    serve(project, &["--role", "implementor"])
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "old_text": old, "new_text": new})
}

#[test]
fn a_batch_may_have_1000_edits() {
    let project = Project::checkout();
    project.write_bytes("count", "0");
    let mut client = implementor(&project);
    let mut count_to = |last: usize| {
        let step = |it: usize| edit("count", &it.to_string(), &(it + 1).to_string());
        client.call_with("apply_edits", json!({"edits": Value::from_iter((0..last).map(step))}))
    };
    for last in [1001, 20_000] {
        assert_mentions(&count_to(last).failure(), &["1000"]);
    }
    count_to(1000).text();
    assert_eq!(project.read("count"), "1000");
}

#[test]
fn an_edit_may_not_multiply_a_file_past_64_mib() {
    let project = Project::checkout();
    project.write_bytes("seed", "x".repeat(1000));
    let mut client = implementor(&project);
    let mut multiply = |factor: usize| {
        let mut all = edit("seed", "x", &"y".repeat(factor));
        all["all"] = true.into();
        client.call_with("apply_edits", json!({"edits": [all]}))
    };
    assert_mentions(&multiply(1 << 20).failure(), &["64.0 MiB"]);
    multiply(1000).text();
    assert_eq!(project.read("seed").len(), 1_000_000);
}

#[test]
fn an_image_may_be_3750_kib_and_8000_pixels_a_side() {
    let project = Project::checkout();
    let mut client = implementor(&project);
    let mut read = |[width, height]: [u32; 2], size: usize| {
        let start = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR";
        project.write_bytes(
            "a.png",
            [start, &width.to_be_bytes()[..], &height.to_be_bytes()].concat(),
        );
        let file = fs::File::options().write(true).open(project.path("a.png")).unwrap();
        file.set_len(size as u64).unwrap();
        client.call_with("read_file", json!({"path": "a.png"}))
    };
    let limit = 3750 << 10;
    for size in [limit + 1, FAR] {
        assert_mentions(&read([1, 1], size).failure(), &["image", "limit of 3.7 MiB"]);
    }
    for sides in [[8001, 1], [1, 8001], [u32::MAX; 2]] {
        assert_mentions(&read(sides, 100).failure(), &["image", "8000"]);
    }
    let shown = read([8000; 2], limit);
    assert_eq!(shown.result()["content"][0]["data"].as_str().unwrap().len(), limit / 3 * 4);
}

#[test]
fn an_edit_quotes_20_lines_and_500_bytes_of_each() {
    let project = Project::checkout();
    let mut client = implementor(&project);
    let mut quoted = |new: &str| {
        project.write_bytes("a.txt", "old");
        client.call_with("edit_file", edit("a.txt", "old", new)).text()
    };
    for (lines, is_cut) in [(20, false), (21, true), (200_000, true)] {
        let answer = quoted(&"new\n".repeat(lines));
        assert_eq!((answer.matches("\tnew").count(), answer.contains("and more")), (20, is_cut));
    }
    for (bytes, is_cut) in [(500, false), (501, true), (2 << 20, true)] {
        let answer = quoted(&"#".repeat(bytes));
        assert_eq!((answer.matches('#').count(), answer.contains("line cut")), (500, is_cut));
    }
}

#[test]
fn a_search_shows_100_lines_of_context_and_500_bytes_of_each() {
    let project = Project::checkout();
    let hay = "hay\n".repeat(10_000);
    project.write_bytes("tall", format!("{hay}needle\n{hay}"));
    let mut client = implementor(&project);
    let mut search = |path: &str, context: usize| {
        let search = json!({"pattern": "needle", "path": path, "context": context});
        client.call_with("search_files", search).text()
    };
    for (context, shown) in [(99, 99), (100, 100), (101, 100), (1 << 30, 100)] {
        assert_eq!(search("tall", context).matches("hay").count(), 2 * shown);
    }
    for (bytes, is_cut) in [(500, false), (501, true), (2 << 20, true)] {
        project.write_bytes("wide", padded("needle", bytes));
        let answer = search("wide", 0);
        assert_mentions(&answer, &[&padded("needle", 500)]);
        assert_omits(&answer, &[&padded("needle", 501)]);
        assert_eq!(answer.contains("line cut"), is_cut);
    }
}

#[cfg(unix)]
#[test]
fn a_program_may_have_10_000_words_each_under_128_kib_and_1_mib_in_all() {
    let project = Project::checkout();
    project.script("count.sh", r#"printf '%s ' $#; printf '%s' "$@" | wc -c | tr -d ' '"#);
    project.config(
        "[programs.count]
         command = ['./count.sh', '{start}{items}{end}']
         description = 'Count the words and their bytes.'
         arguments.start = { type = 'string' }
         arguments.items = { type = 'array', items = { type = 'string' } }
         arguments.end = { type = 'string' }
         [roles.dev]
         programs = ['count']",
    );
    let mut client = serve(&project, &DEV);
    let mut count = |start: usize, words: usize, end: usize| {
        let [start, end] = [start, end].map(|it| "x".repeat(it));
        client.call_with("count", json!({"start": start, "items": vec![""; words], "end": end}))
    };
    for (start, words, end, fact) in [
        (1, 10_001, 0, "10000 words"),
        (1, 100_000, 0, "10000 words"),
        (128 << 10, 1, 0, "131071 bytes"),
        (4 << 20, 1, 0, "131071 bytes"),
        (1024, 1025, 0, "1 MiB"),
        // A short message, whose words would be 1 GB.
        (100_000, 10_000, 0, "1 MiB"),
        (0, 10_000, 100_000, "1 MiB"),
    ] {
        assert_mentions(&count(start, words, end).failure(), &["was not run", fact]);
    }
    for (start, words) in [(1, 10_000), ((128 << 10) - 1, 1), (1024, 1024)] {
        let expected = format!("exit_code=0\n{words} {}", start * words);
        assert_eq!(count(start, words, 0).text().trim_end(), expected);
    }
}
