//! `processes` and `total_memory`, and the sweeping of temporary files.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::snippets::{Bench, Snippets, everywhere};
use crate::support::{Run, assert_mentions, eventually, in_both_modes, slowness};

fn sleepers(count: usize, seconds: f32) -> String {
    format!(
        "[it.wait() for it in [subprocess.Popen(['setsid', 'sleep', '{seconds}']) for _ in range({count})]]"
    )
}

#[test]
fn a_call_with_too_many_processes_is_ended_and_its_neighbour_is_not() {
    everywhere(|bench| {
        bench.roles("few: processes = 5");
        let mut few = bench.serve("few");
        let neighbour = few.begin_call("Eval", json!({"code": sleepers(4, 1.0)}));
        assert_mentions(&few.error(&sleepers(5, 600.0)), &["over 5 processes", "`processes`"]);
        assert_eq!(few.reply(neighbour).text(), "[0, 0, 0, 0]");
        few.refused("checked(libc.syscall({'x86_64': 56}.get(os.uname().machine, 220), 0x8000 | 17, 0, 0, 0, 0))");
    });
}

#[test]
fn memory_adds_up_over_the_tree_and_shared_pages_count_once() {
    in_both_modes(|project| {
        let bench = Bench::of(project, None);
        bench.roles("small: total_memory = '150MiB'");
        let mut small = bench.serve("small");
        let forks = |before: &str, after: &str, seconds: f32| {
            format!(
                "{before}\nfor _ in range(4):\n    if not os.fork(): {after}; time.sleep({seconds}); os._exit(0)\n\
                 [os.wait() for _ in range(4)] and 'done'"
            )
        };
        let take = "held = b'x' * (60 << 20)";
        assert_eq!(small.value(&forks(take, "pass", 0.5)), "done");
        assert_mentions(&small.error(&forks("", take, 600.0)), &["150.0 MiB", "`total_memory`"]);
    });
}

#[test]
fn a_command_is_held_to_them_too() {
    let bench = Bench::new();
    bench.roles("few: processes = 3");
    let run = |script| Run::of(bench.command("run", "few").args(["sh", "-c", script]));
    run("sleep 0.2 & sleep 0.2 & wait").success();
    let ended = run("(sleep 600 &); (sleep 600 &); sleep 600 & wait");
    assert_eq!(ended.code, Some(137));
    assert_mentions(&ended.stderr, &["over 3 processes"]);
}

#[test]
fn what_a_killed_call_left_is_swept_and_what_another_kept_is_not() {
    everywhere(|bench| {
        bench.roles(&format!("brief: timeouts = {{ Eval = {} }}", 2 * slowness()));
        let temp =
            |name: &str| bench.project.path(&format!("../data/tenants/default/brief/tmp/{name}"));
        let mut brief = bench.serve("brief");
        let enter = "os.chdir(os.environ['TMPDIR'])";
        brief.value(&format!(
            "{enter}\nos.mkdir('kept'), Path('kept/old').write_text('for the next call')"
        ));
        std::thread::sleep(Duration::from_millis(100));
        let litter = "os.symlink(Path(os.environ['SA_WORKTREE']), 'link'), os.makedirs('closed/deep')\n\
                      os.makedirs('kept/new/deep'), Path('kept/later').touch()\n\
                      Path('closed/deep/big').write_bytes(bytes(1 << 20)), os.chmod('closed/deep', 0)\n\
                      for _ in range(2100): os.mkdir('d'), os.chdir('d')";
        let error = brief.error(&format!("{enter}\n{litter}\ntime.sleep(600)"));
        assert_mentions(&error, &["timed out"]);
        let count = |name| fs::read_dir(temp(name)).unwrap().count();
        eventually("it is swept", || (count(""), count("kept")) == (1, 1));
        assert!(temp("kept/old").exists() && bench.project.path("canary").exists());
    });
}

#[test]
fn a_sweep_waits_for_calls_and_gateways_that_may_use_the_files() {
    let bench = Bench::new();
    let temp =
        |name: &str| bench.project.path(&format!("../data/tenants/default/reader/tmp/{name}"));
    let make = |name: &str, then: &str| json!({"code": format!("p = Path(os.environ['TMPDIR'], '{name}')\np.touch()\n{then}")});
    let (mut first, mut second) = (bench.serve("reader"), bench.serve("reader"));
    // A file that is made in the same tick as the scan's end might be the scan's.
    first.value("1");
    std::thread::sleep(Duration::from_millis(100));
    let doomed = first.begin_call("Eval", make("doomed", "time.sleep(600)"));
    eventually("it runs", || temp("doomed").exists());
    let wait = "while not data('go').exists(): time.sleep(0.01)\np.exists()";
    let calls = [(&mut first, "ours"), (&mut second, "theirs")].map(|(client, name)| {
        let id = client.begin_call("Eval", make(name, wait));
        eventually("it runs", || temp(name).exists());
        id
    });
    first.cancel(doomed);
    first.value("time.sleep(0.3)");
    fs::write(bench.project.data("reader", "go"), "").unwrap();
    assert_eq!(first.reply(calls[0]).text(), "True");
    assert_eq!(second.reply(calls[1]).text(), "True");
    second.close_stdin();
    second.exit_code();
    eventually("it is swept", || first.value("1") == "1" && !temp("doomed").exists());
}

#[test]
fn files_that_nothing_has_touched_for_a_day_are_swept() {
    let bench = Bench::new();
    let temp = |name: &str| format!("../data/tenants/default/reader/tmp/{name}");
    ["old", "young", "mixed/young"].iter().for_each(|name| bench.project.write(&temp(name), ""));
    for name in ["old", "mixed"] {
        let file = fs::File::open(bench.project.path(&temp(name))).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(25 * 3600)).unwrap();
    }
    Run::of(bench.command("run", "reader").arg("true")).success();
    let left = ["old", "young", "mixed"].map(|name| bench.project.path(&temp(name)).exists());
    assert_eq!(left, [false, true, true]);
}
