//! While the file on disk cannot be used, the last good text is, with its secrets kept fresh.

use std::fs;

use crate::support::secrets::{Site, usual};
use crate::support::{Era, eventually, python};

#[test]
fn a_typo_does_not_keep_a_rotated_secret_or_key_in_use() {
    let mut site = Site::start();
    let token = site.project.issue(&["--role", "dev", "--tenant", "acme"]);
    let client = site.gateway.client(Era::Modern, &token);
    site.project.config(&(usual() + "concurency = 2"));
    site.await_status(&[], true);
    site.rotate("acme", "rotated");
    site.gateway.process.await_log(&["reloaded the env files and keys of the last good config"]);
    assert_eq!(site.times_logged("unknown key `concurency`"), 1);
    assert_eq!(site.times_logged("reloaded the config"), 0);

    client.greeting().send().expect(200);
    site.project.run(&["token", "keygen", "--out", "../config/next.pem"]).success();
    let [next, key] = ["../config/next.pem", "../config/key.pem"].map(|it| site.project.path(it));
    fs::rename(next, key).unwrap();
    eventually("the old key is out of use", || client.greeting().send().status == 401);

    site.project.config(&usual());
    site.await_status(&[], false);
}

#[test]
fn a_refusal_that_no_holding_back_clears_refuses_the_whole_file() {
    let mut site = Site::start();
    site.project.config(&usual().replace("../config/audit.jsonl", "srv/acme/audit.jsonl"));
    site.await_status(&[], true);
    site.gateway.process.await_log(&["keeping the last good config: ", "every tenant's audit log"]);
    site.rotate("acme", "rotated");
    assert!(!site.project.path("srv/acme/audit.jsonl").exists());

    site.project.config(&usual().replace("audit.jsonl", "moved.jsonl"));
    site.await_status(&[], false);
    site.await_secret("acme", "rotated");
    assert!(site.project.path("../config/moved.jsonl").exists());
}

#[test]
fn a_reload_that_is_stuck_says_so_and_a_later_one_overtakes_it() {
    let mut site = Site::start();
    let [starts, go] = ["../cache/starts", "../cache/go"].map(|it| site.project.path(it));
    let (cache, python) = (site.project.path("../cache"), python());
    let waiting = format!(
        "cd {}; echo >> starts; while [ -e starts -a ! -e go ]; do sleep 0.1; done; exec {python} \"$@\"",
        cache.display()
    );
    site.project.script("../cache/python", &waiting);
    let folders = "override.ops.folders = [{ path = 'agents', python = '../cache/python' }]";
    site.project.config(&(usual() + folders));
    eventually("the reload waits", || starts.exists());
    site.gateway.process.await_log(&["a reload has taken over 10 s"]);
    site.await_status(&[], true);
    site.gateway.get("/healthz").expect(200);
    assert_eq!(site.times_logged("reloaded"), 0);

    site.project.config(&usual());
    site.project.replace("env/acme.env", "API_KEY=rotated");
    site.await_secret("acme", "rotated");
    site.await_status(&[], false);
    fs::write(go, "").unwrap();
}
