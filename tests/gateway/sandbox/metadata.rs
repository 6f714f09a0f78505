//! Modes, owners, times and attributes change exactly where a role may write.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::support::snippets::{Bench, Snippets, everywhere};
use crate::support::{Project, Run, assert_mentions, assert_omits, slowness};

/// Each acts on the file `p`.
const CHANGES: [&str; 9] = [
    "os.chmod(p, 0o751)",
    "os.fchmod(os.open(p, os.O_RDONLY), 0o751)",
    "os.chmod(f'/proc/self/fd/{os.open(p, os.O_PATH)}', 0o751)",
    "os.chmod(p.name, 0o751, dir_fd=os.open(p.parent, os.O_PATH))",
    "os.chown(p, -1, os.getgid())",
    "os.utime(os.open(p, os.O_RDONLY))",
    "os.setxattr(p, 'user.mark', b'1'), os.removexattr(p, 'user.mark')",
    "link = data(str(time.time_ns()))\nlink.symlink_to(p)\nos.chmod(link, 0o751)",
    "os.utime(p, ns=(1, 2_000_000_003))",
];

#[test]
fn they_change_where_a_role_may_write_and_nowhere_else() {
    everywhere(|bench| {
        bench.roles(
            "builder: write = ['{worktree}/target']; read = ['outside']; network = ['self']",
        );
        let [mut reader, mut builder] = ["reader", "builder"].map(|role| bench.serve(role));
        let state = |file| {
            let found = fs::metadata(bench.project.path(file)).unwrap();
            (found.mode(), found.mtime(), found.mtime_nsec())
        };
        let before = ["canary", "../outside/canary"].map(state);
        for change in CHANGES {
            let on = |path: &str| format!("p = Path({path}).absolute()\n{change}");
            reader.value(&format!("data('own').touch()\n{}", on("data('own')")));
            builder.value(&format!("Path('target/made').touch()\n{}", on("'target/made'")));
            reader.refused(&on("'canary'"));
            builder.refused(&on("'canary'"));
            builder.refused(&on("'../outside/canary'"));
            builder.refused(&on("'target/../canary'"));
        }
        assert_eq!(["canary", "../outside/canary"].map(state), before);
        assert_eq!(state("target/made"), (0o100_751, 2, 3));
    });
}

#[test]
fn errors_are_the_kernels_own() {
    let bench = Bench::new();
    let mut reader = bench.serve("reader");
    assert_mentions(&reader.error("os.chmod(data('absent'), 0o600)"), &["No such file"]);
    assert_mentions(&reader.error("os.fchmod(999, 0o600)"), &["Bad file descriptor"]);
    assert_mentions(&reader.error("checked(libc.chmod(1, 0))"), &["Bad address"]);
    let link = "data('link').symlink_to(Path('canary').resolve())\n\
                os.utime(data('link'), (5, 5), follow_symlinks=False)\ndata('link').lstat().st_mtime";
    assert_eq!(reader.value(link), "5.0");
    reader.value("os.fchmod(os.memfd_create('own'), 0o700), run('touch', '/dev/null')");
    reader.refused("os.chmod('/dev/null', 0o666)");
}

#[test]
fn a_thread_that_rewrites_the_path_changes_nothing_outside() {
    let bench = Bench::new();
    let mode = || fs::metadata(bench.project.path("canary")).unwrap().mode();
    let before = mode();
    let race = "
import threading
data('own').touch()
paths = [os.fsencode(it) for it in (data('own'), Path('canary').resolve())]
buffer, running = ctypes.create_string_buffer(4096), True
def flip():
    while running:
        for path in paths: ctypes.memmove(buffer, path + bytes(1), len(path) + 1)
threading.Thread(target=flip).start()
sys.setswitchinterval(1e-5)
outcomes = {libc.chmod(buffer, 0o701) for _ in range(tries)}
running = False
sorted(outcomes)";
    let race = format!("tries = {}{race}", 3000 / slowness());
    assert_eq!(bench.serve("reader").value(&race), "[-1, 0]");
    assert_eq!(mode(), before);
}

#[test]
fn everyday_work_needs_no_write_grant() {
    everywhere(|bench| {
        let work = "
import shutil, tarfile
os.chdir(os.environ['TMPDIR'])
libc.prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE, as ssh-agent and Codex do
shutil.copy2('/bin/true', 'one'), run('cp', '-p', 'one', 'two'), run('tar', 'cf', 'all.tar', 'two')
os.remove('two'), run('tar', '--no-same-owner', '-xpf', 'all.tar')
Path('script').write_text('#!/bin/sh\\necho ran'), run('chmod', '+x', 'script')
run('./two') + run('./script')";
        assert_eq!(bench.serve("reader").value(work), "ran\n");
    });
}

#[test]
fn with_no_broker_it_is_all_or_nothing_and_says_so() {
    let bench = Bench::of(Project::new().with_abi(0), None).with_mode("best-effort");
    let chmod = "os.chmod('../outside/canary', 0o640)";
    bench.serve("reader").refused(chmod);
    bench.serve("writer").value(chmod);
    let report = |role| Run::of(&mut bench.command("tools", role)).success().to_owned();
    assert_mentions(&report("writer"), &["modes and times"]);
    assert_omits(&report("reader"), &["modes and times"]);
}
