//! What ordinary programs need beyond their files: sockets, terminals, `/proc` and good hints.

use std::os::unix::net::UnixListener;

use crate::support::snippets::{Bench, Snippets, everywhere};
use crate::support::{Client, Era, Project, Run, assert_mentions, assert_omits, python};

const MANAGER: &str = "
import multiprocessing
with multiprocessing.Manager() as manager: shared = dict(manager.dict(a=1))
with multiprocessing.get_context('forkserver').Pool(2) as pool: shared['b'] = pool.map(abs, [-2])
shared";

#[test]
fn a_call_has_unix_sockets_in_its_own_folders_under_every_network() {
    everywhere(|bench| {
        bench.roles(
            "closed: network = false
             ports: network = [443]
             hosts: network = ['self']
             free-hosts: level = 'everything'; network = ['self']",
        );
        let _outside = UnixListener::bind(bench.project.path("../outside/socket")).unwrap();
        for role in ["reader", "closed", "ports", "hosts", "free-hosts"] {
            let mut client = bench.serve(role);
            assert_eq!(client.value(MANAGER), "{'a': 1, 'b': [2]}", "{role}");
            let link = "data('link').symlink_to(Path('../outside/socket').resolve())";
            client.refused(&format!(
                "{link}\nsocket.socket(socket.AF_UNIX).connect(str(data('link')))"
            ));
            client.refused("socket.socket(socket.AF_UNIX).bind('../outside/mine')");
        }
        assert!(!bench.project.path("../outside/mine").exists());
    });
}

#[test]
fn an_older_kernel_has_sockets_in_write_grants_only_under_version_2() {
    let bench = Bench::of(Project::new().with_abi(6), None);
    bench.roles("service: write = ['outside']");
    let _service = UnixListener::bind(bench.project.path("../outside/socket")).unwrap();
    let connect = "socket.socket(socket.AF_UNIX).connect('../outside/socket')";
    bench.serve("service").refused(connect);
    bench
        .project
        .replace("../roles.toml", &format!("version = 2\n{}", bench.project.read("../roles.toml")));
    bench.serve("service").value(connect);
}

#[test]
fn the_systems_other_settings_are_readable_only_under_version_2() {
    let bench = Bench::of(Project::new(), None);
    bench.roles("reader:");
    let settings = ["/etc/debian_version", "/etc/profile", "/etc/maven/m2.conf"];
    let present = settings.iter().filter(|it| std::path::Path::new(it).exists());
    let reads: Vec<_> = present.map(|path| format!("len(open('{path}').read())")).collect();
    assert!(!reads.is_empty(), "this machine has none of {settings:?}");
    let mut client = bench.serve("reader");
    for read in &reads {
        client.refused(read);
    }
    let config = format!("version = 2\n{}", bench.project.read("../roles.toml"));
    bench.project.replace("../roles.toml", &config);
    let mut client = bench.serve("reader");
    for read in &reads {
        client.value(read);
    }
}

#[test]
fn a_socket_swapped_during_a_tcp_connect_reaches_no_other_service() {
    let bench = Bench::of(Project::new().with_abi(6), None);
    let service = UnixListener::bind(bench.project.path("../outside/socket")).unwrap();
    let race = "
import threading
tcp, unix, place, running = socket.socket(), socket.socket(socket.AF_UNIX), os.dup(0), True
def flip():
    while running: os.dup2(tcp.fileno(), place), os.dup2(unix.fileno(), place)
threading.Thread(target=flip).start()
sys.setswitchinterval(1e-5)
address = bytes([1, 0]) + b'../outside/socket'
outcomes = {(libc.connect(place, address, len(address)), ctypes.get_errno()) for _ in range(3000)}
running = False
{it for it, _ in outcomes}, len(outcomes) > 1";
    assert_eq!(bench.serve("reader").value(race), "({-1}, True)");
    service.set_nonblocking(true).unwrap();
    assert!(service.accept().is_err());
}

#[test]
fn a_call_can_make_terminals_and_open_only_its_own() {
    everywhere(|bench| {
        let others = nix::pty::openpty(None, None).unwrap();
        let name = nix::unistd::ttyname(&others.slave).unwrap();
        let mut reader = bench.serve("reader");
        let own = "near, far = os.openpty()\nagain = os.open(os.ttyname(far), os.O_RDWR | os.O_NOCTTY)\n\
                   os.write(again, b'hi')\nos.read(near, 2)";
        assert_eq!(reader.value(own), "b'hi'");
        reader.refused(&format!("os.openpty()\nos.open({name:?}, os.O_RDWR | os.O_NOCTTY)"));
    });
}

#[test]
fn proc_self_in_read_shows_a_call_its_own_processes_and_no_others() {
    everywhere(|bench| {
        bench.roles(
            "looks: read = ['/proc/self']\nlisted: read = ['/proc/self']; network = ['self']",
        );
        let status = "f'Pid:\\t{os.getpid()}' in open('/proc/self/status').read()";
        assert_mentions(&bench.serve("reader").refused(status), &["`read` with \"/proc/self\""]);
        for role in ["looks", "listed"] {
            let mut client = bench.serve(role);
            assert_eq!(client.value(status), "True");
            assert_mentions(
                &client.value("run('cat', '/proc/self/comm', f'/proc/{os.getpid()}/limits')"),
                &["cat", "Max"],
            );
            assert_eq!(client.value("str(os.getpid()) in os.listdir('/proc/self/task')"), "True");
            let gateway = client.pid();
            for path in [
                format!("'/proc/{gateway}/cmdline'"),
                format!("'/proc/self/../{gateway}/environ'"),
                "f'/proc/{os.getppid()}/cmdline'".into(),
                "'/proc/self/net/tcp'".into(),
                "'/proc/self/cwd/../outside/canary'".into(),
            ] {
                client.refused(&format!("open({path})"));
            }
        }
    });
}

#[test]
fn a_hint_names_the_folder_to_grant() {
    let bench = Bench::new();
    let mut reader = bench.serve("reader");
    let cache = format!("{:?}", bench.project.path(".ruff_cache"));
    let ruff = "raise OSError(f'Failed to initialize cache at {os.getcwd()}/.ruff_cache: Permission denied (os error 13)')\n0";
    let cause = "raise OSError(f'cannot create \"{os.getcwd()}/.ruff_cache/1/x\"\\n\\nCaused by: Permission denied')\n0";
    for code in [ruff, cause, "os.makedirs('.ruff_cache/0.1')"] {
        assert_mentions(&reader.refused(code), &[&format!("`write` with {cache}")]);
    }
    let folder = format!("with {:?}", bench.project.path("../outside"));
    assert_mentions(
        &reader.refused("import tempfile\ntempfile.mkstemp(dir='../outside')"),
        &[&folder],
    );
}

#[test]
fn a_hint_offers_one_new_file_and_not_the_worktree_that_would_hold_it() {
    let bench = Bench::new();
    let (write, report) = ("open('report.md', 'w').write('x')", bench.project.path("report.md"));
    let hint = format!("`write` with {report:?} once that file exists");
    let mut reader = bench.serve("reader");
    assert_mentions(&reader.refused(write), &[&hint]);
    assert_mentions(&reader.refused("open('NOTES', 'w')"), &["NOTES\", which becomes a folder"]);
    let dated = reader.refused("open('temperature.csv', 'w')");
    assert_mentions(&dated, &["temperature.csv\" once that file exists"]);
    assert_mentions(&reader.refused("open('myDB.txt', 'w')"), &["myDB.txt\" once it exists"]);
    let at_home = bench.project.path("../home/new.md");
    let hint = format!("is `write` with {at_home:?} once");
    assert_mentions(&reader.refused(&format!("open({at_home:?}, 'w')")), &[&hint]);
    bench.project.write("docs/old.md", "");
    assert_mentions(&reader.refused("open('docs/new.md', 'w')"), &["docs\", or only", "new.md"]);

    bench.roles(&format!("reporter: write = [{report:?}]"));
    let hint = format!("the `write` that it has, once {report:?} exists");
    assert_mentions(&bench.serve("reporter").refused(write), &[&hint]);
    bench.project.write("report.md", "");
    let mut reporter = bench.serve("reporter");
    assert_eq!(reporter.value(write), "1");
    reporter.refused("open('other.md', 'w')");
    assert_mentions(&reporter.refused("os.remove('report.md')"), &["to remove or replace"]);
}

#[test]
fn grants_hold_where_openat2_is_blocked() {
    // Allows every call but number 437, as systemd's RestrictSUIDSGID does.
    let block = "import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 437), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack('HP', 4, ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])";
    let bench = Bench::new();
    let serve = bench.command("serve", "writer");
    let mut blocked = bench.project.command(python());
    blocked.args(["-c", block]).arg(serve.get_program()).args(serve.get_args());
    let mut writer = Client::connect(&mut blocked, Era::Legacy);
    assert_mentions(&writer.error("checked(libc.syscall(437, 0, 0, 0, 0))"), &["not implemented"]);
    writer.value("Path('canary').write_text('changed'), os.chmod('canary', 0o600)");
    writer.refused("open('../outside/canary')");
}

#[test]
fn java_is_told_the_roles_folders_unless_it_was_granted_its_usual_ones() {
    let bench = Bench::new();
    bench.roles("own: env.JAVA_TOOL_OPTIONS = '-Xmx1g'\nusual: write = ['/tmp', '~/.m2']");
    let options = |role| {
        let mut run = bench.command("run", role);
        Run::of(run.args(["sh", "-c", "echo $JAVA_TOOL_OPTIONS"])).success().to_owned()
    };
    assert_mentions(&options("own"), &["own/tmp\" -Duser.home=", "own/home\" -Xmx1g\n"]);
    assert_omits(&options("usual"), &["-D"]);
}
