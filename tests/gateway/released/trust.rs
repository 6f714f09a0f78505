//! A config that the release trusted needs no new `trust`.

use sha2::{Digest, Sha256};

use crate::support::{Project, Run, assert_mentions};

/// The release names a record's folder by the config's `place`, and its file by the config's path.
fn restore_record(project: &Project, record: &str, place: &str) {
    let digest = |relative| hex::encode(Sha256::digest(project.path(relative).to_str().unwrap()));
    let (folder, file) = (digest(place), digest("rappmcp.toml"));
    let path = format!("../config/rappmcp/trusted/{folder}/{file}.json");
    project.write_bytes(&path, project.released(record));
}

#[track_caller]
fn assert_untrusted(project: &Project, serve: &[&str]) {
    assert_mentions(project.run(serve).usage_error(), &["rappmcp.toml", "rappmcp trust"]);
}

#[test]
fn what_init_trusted_in_a_checkout_is_served_until_it_is_edited() {
    let project = Project::released_init();
    assert_untrusted(&project, &["serve"]);

    restore_record(&project, "trust/init.json", ".git/rappmcp.toml");
    assert_mentions(&project.connect(&["serve"]).call("Hello").text(), &["Hello"]);

    project.edit("rappmcp.toml", "30s", "31s");
    assert_untrusted(&project, &["serve"]);
}

#[test]
fn one_that_is_deleted_or_above_the_folder_gives_the_stock_roles_and_a_warning() {
    let project = Project::released_init();
    restore_record(&project, "trust/init.json", ".git/rappmcp.toml");
    let tools = |folder| Run::of(project.rappmcp(&["tools"]).current_dir(project.path(folder)));
    assert_mentions(tools(".").success(), &["Hello"]);
    assert_mentions(tools("agents").success(), &["read_file"]);
    assert_mentions(&tools("agents").stderr, &["not using", "version 1"]);
    std::fs::remove_file(project.path("rappmcp.toml")).unwrap();
    assert_mentions(tools(".").success(), &["read_file"]);
    assert_mentions(&tools(".").stderr, &["not using", "trust --forget"]);
}

#[test]
fn what_was_trusted_outside_a_checkout_is_served_until_it_is_edited() {
    let project = Project::released_site();
    let serve = ["serve", "--tenant", "acme", "--role", "offline"];
    assert_untrusted(&project, &serve);

    restore_record(&project, "trust/site.json", "rappmcp.toml");
    assert_eq!(project.connect(&serve).names(), ["Recall"]);

    project.edit("rappmcp.toml", "timeout = 20", "timeout = 21");
    assert_untrusted(&project, &serve);
}
