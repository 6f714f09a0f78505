//! A tenant that is broken at a reload stays as it was, and every other moves on.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::secrets::{Site, initech, usual};
use crate::support::tenants::scrape;
use crate::support::{Era, assert_mentions, eventually, python};

#[test]
fn an_env_file_that_becomes_a_pipe_holds_back_its_tenant_alone() {
    let mut site = Site::start();
    site.await_status(&[], false);
    site.project.pipe("env/acme.env");
    let facts = ["keeping the last good config of the tenant acme", "nothing writes to"];
    site.gateway.process.await_log(&facts);
    site.await_status(&["acme"], false);
    site.gateway.get("/healthz").expect(200);
    site.rotate("globex", "rotated");
    assert_eq!(site.secret("acme").unwrap(), "key-of-acme");
    let types = ["# TYPE rappmcp_tenant_held_back gauge", "# TYPE rappmcp_config_stale gauge"];
    assert_mentions(&scrape(&mut site.gateway), &types);

    site.rotate("acme", "mended");
    site.gateway.process.await_log(&["the tenant acme is no longer held back"]);
    site.await_status(&[], false);

    // With a writer that never finishes, each retry waits as long as it may.
    site.project.pipe("env/acme.env");
    let pipe = site.project.path("env/acme.env");
    let _writer = fs::File::options().read(true).write(true).open(pipe).unwrap();
    site.gateway.process.await_log(&["did not end in 1 s"]);
    site.gateway.signal("TERM");
    assert_eq!(site.gateway.process.exit_code(), Some(0));
}

#[test]
fn a_secret_that_came_through_a_pipe_at_the_start_outlasts_its_writer() {
    let mut site = Site::start_after(|it| it.pipe_with("env/acme.env", "API_KEY=from-the-vault"));
    site.rotate("globex", "rotated");
    site.await_status(&["acme"], false);
    assert_eq!(site.secret("acme").unwrap(), "from-the-vault");
}

#[test]
fn a_new_tenant_without_its_env_file_waits_and_is_logged_once() {
    const PROBLEM: &str = "not serving the tenant initech";
    let mut site = Site::start();
    site.remove("env/initech.env");
    site.project.config(&(usual() + &initech("srv/initech")));
    site.await_status(&["initech"], false);
    assert_eq!(site.secret("initech"), None);
    site.rotate("acme", "rotated");
    eventually("both reloads are logged", || site.times_logged("reloaded the config") == 2);
    assert_eq!(site.times_logged(PROBLEM), 1);
    site.gateway.signal("HUP");
    eventually("it is logged again", || site.times_logged(PROBLEM) == 2);
    let start = site.project.run(&["serve", "--config", "rappmcp.toml", "--http", "127.0.0.1:0"]);
    assert_mentions(start.usage_error(), &["initech.env"]);

    site.rotate("initech", "supplied");
    site.await_status(&[], false);
}

#[test]
fn a_retry_finds_a_fix_that_touches_no_input_and_publishes_nothing_before() {
    let mut site = Site::start();
    let interpreter = site.project.path("../cache/python");
    let folders = "override.dev.folders = [{ path = 'agents', python = '../cache/python' }]";
    // It fails, and counts how often it was tried.
    let tries = site.project.path("../cache/tries");
    site.project.script("../cache/python", &format!("echo >> {}; exit 1", tries.display()));
    site.project.config(&(usual() + folders));
    site.await_status(&["globex"], false);
    eventually("it is tried again", || fs::read(&tries).unwrap().len() >= 3);
    assert_eq!(site.times_logged("reloaded the config"), 1);
    assert_eq!(site.times_logged("cannot use"), 1);

    fs::remove_file(&interpreter).unwrap();
    symlink(python(), interpreter).unwrap();
    site.await_status(&[], false);
    site.await_secret("globex", "key-of-globex");
}

#[test]
fn a_held_tenant_still_loses_a_role_that_it_no_longer_lists() {
    let mut site = Site::start();
    let token = site.project.issue(&["--role", "ops", "--tenant", "acme"]);
    let ops = site.gateway.client(Era::Modern, &token);
    ops.greeting().send().expect(200);
    let edited = usual().replacen("['dev', 'ops']", "['dev']", 1);
    site.project.config(&edited.replace("srv/acme", "srv/nowhere"));
    site.await_status(&["acme"], false);
    ops.greeting().send().expect(403);
    assert_eq!(site.secret("acme").unwrap(), "key-of-acme");
}

#[test]
fn of_two_tenants_whose_worktrees_overlap_the_one_that_changed_is_held_back() {
    let mut site = Site::start();
    site.project.config(&usual().replace("srv/globex", "srv/acme/app"));
    site.await_status(&["globex"], false);
    site.gateway.process.await_log(&["of the tenant globex", "belongs to the tenant acme"]);
    site.rotate("acme", "rotated");

    site.project.config(&(usual() + &initech("srv/acme/app")));
    site.await_status(&["initech"], false);
    assert_eq!(site.secret("initech"), None);
    site.project.config(&(usual() + &initech("srv/initech")));
    site.await_secret("initech", "key-of-initech");
}

#[test]
fn a_tenant_that_would_run_code_from_anothers_reach_is_the_one_held_back() {
    let mut site = Site::start();
    site.project.write("scratch/README", "");
    let writing = |more: &str| {
        let grant = "[tenants.acme]\noverride.dev.write = ['scratch']";
        usual().replace("[tenants.acme]", grant) + more
    };
    site.project.config(&writing(""));
    site.gateway.process.await_log(&["reloaded the config"]);
    site.await_status(&[], false);
    site.project.config(&writing("override.ops.folders = ['scratch']"));
    site.await_status(&["globex"], false);
}

#[test]
fn nobody_is_granted_the_worktree_of_a_tenant_that_is_held_back() {
    let mut site = Site::start();
    site.remove("env/initech.env");
    let reading = |path: &str| {
        format!("{}override.dev.read = ['{path}']\n{}", usual(), initech("srv/initech"))
    };
    site.project.config(&reading("srv/initech"));
    site.await_status(&["globex", "initech"], false);
    site.project.config(&reading("agents"));
    site.await_status(&["initech"], false);
}

#[test]
fn a_refusal_that_the_config_in_use_has_too_blocks_nobody_else_and_hides_no_new_one() {
    let config = usual() + "override.dev.read = ['link']\n";
    let mut site = Site::start_after(|project| {
        symlink("agents", project.path("link")).unwrap();
        project.write("elsewhere/notes.txt", "");
        project.config(&config);
    });
    site.remove("link");
    symlink("srv", site.project.path("link")).unwrap();
    site.project.config(&(config.clone() + &initech("srv/initech")));
    site.await_status(&["acme", "globex", "initech"], false);
    assert_eq!(site.secret("initech"), None);

    site.project.config(&(config + &initech("elsewhere")));
    site.await_status(&["acme", "globex"], false);
    site.rotate("initech", "rotated");
}
