//! How many sockets may be open, and how many may wait, under a memory cap.

use serde_json::json;

use crate::support::memory_cap::*;
use crate::support::snippets::{Bench, Snippets};
use crate::support::{Project, assert_mentions, eventually};

#[test]
#[ignore = "slow"]
fn a_call_may_have_256_sockets_and_a_tenant_2048() {
    let bench = Bench::new();
    bench.roles("dev: network = ['self']; concurrency = 16; timeout = 300");
    let mut client = serve(&bench.project, &["--config=../roles.toml", "--role=dev"]);
    let open = "
held, errors = [], set()
for _ in range(320):
    try: held.append(socket.socket())
    except OSError as error: errors.add(error.errno)";
    let hold = format!(
        "{open}\ndata(str(os.getpid())).touch()\n\
         while not data('go').exists(): time.sleep(0.05)\nlen(held), errors"
    );
    let holding = Vec::from_iter((0..8).map(|_| client.begin_call("Eval", json!({"code": hold}))));
    let marks = || bench.project.data("dev", "").read_dir().map_or(0, Iterator::count);
    eventually("all hold theirs", || marks() == holding.len());
    let count = format!("{open}\nlen(held), errors");
    assert_mentions(&client.value(&count), &["(0, {24})", "a tenant can have 2048"]);

    std::fs::write(bench.project.data("dev", "go"), "").unwrap();
    for id in holding {
        assert_mentions(&client.reply(id).text(), &["(256, {24})", "a call can have 256"]);
    }
    eventually("they are given back", || client.value(&count).starts_with("(256, "));
}

#[test]
#[ignore = "slow"]
fn sixty_four_connections_wait_for_a_full_queue() {
    let bench = Bench::of(Project::new().with_env("RAPPMCP_LANDLOCK_ABI", "6"), None);
    let mut client = serve(&bench.project, &["--config=../roles.toml", "--role=reader"]);
    let code = "
import collections, threading
threading.stack_size(128 << 10)
os.chdir(data(''))
server, outcomes = socket.socket(socket.AF_UNIX), []
server.bind('full')
server.listen(0)
def connect():
    with socket.socket(socket.AF_UNIX) as ours: outcomes.append(ours.connect_ex('full'))
connect()
threads = [threading.Thread(target=connect) for _ in range(500)]
for thread in threads: thread.start()
while len(outcomes) < 501 - 64: time.sleep(0.01)
server.listen(100)
for thread in threads: thread.join()
sorted(collections.Counter(outcomes).items())";
    // One fills the queue. The last of the others get EAGAIN.
    assert_eq!(client.value(code), "[(0, 65), (11, 436)]");
}
