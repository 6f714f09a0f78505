//! What a role can do to files, whatever its Python tries.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use serde_json::json;

use crate::support::kernel::TRUNCATION;
use crate::support::snippets::{Bench, Snippets, everywhere};
use crate::support::{Agent, Project, assert_mentions, in_both_modes};

const READ_OUTSIDE: &str = "Path('../outside/canary').read_text()";

#[test]
fn only_a_role_with_the_grant_changes_the_worktree_or_reaches_outside() {
    let changes = [
        "Path('canary').write_text('changed')",
        "os.truncate('canary', 1)",
        "os.open('canary', os.O_RDONLY | os.O_TRUNC)",
        "os.chmod('canary', 0o700)",
        "os.fchmod(os.open('canary', os.O_RDONLY), 0o750)",
        "os.utime('canary', (1, 1))",
        "os.setxattr('canary', 'user.mark', b'1')",
        "run('sh', '-c', 'echo more >> canary')",
        "os.mkdir('folder')",
        "os.symlink('canary', 'link')",
        "os.link('canary', data('alias'))",
        "os.rename('canary', 'moved'), os.rename('moved', 'canary')",
        "os.remove('canary')",
    ];
    everywhere(|bench| {
        bench.roles("looks: read = ['outside']\nedits: write = ['outside']");
        let mut reader = bench.serve("reader");
        let state = || {
            let found = fs::metadata(bench.project.path("canary")).unwrap();
            (found.mode(), found.mtime(), found.nlink(), bench.project.read("canary"))
        };
        let before = state();
        assert_eq!(reader.value("Path('canary').read_text()"), "inside");
        let holds_truncation = bench.keeps("reader", TRUNCATION);
        for change in changes {
            if holds_truncation || !change.to_lowercase().contains("trunc") {
                reader.refused(change);
            }
        }
        assert_eq!(state(), before);
        assert_eq!(fs::read_dir(bench.project.path("")).unwrap().count(), 1);

        let mut writer = bench.serve("writer");
        for change in changes {
            writer.value(change);
        }
        assert!(!bench.project.path("canary").exists());

        let list = "os.listdir('../outside')";
        let write = "Path('../outside/canary').write_text('changed')";
        let through_link = "os.symlink(Path('../outside/canary').resolve(), data('link'))\n\
                            data('link').read_text()";
        for code in [READ_OUTSIDE, list, write, through_link] {
            reader.refused(code);
            writer.refused(code);
        }
        reader.refused("os.listdir(data('../../writer/data').resolve())");
        let mut looks = bench.serve("looks");
        assert_eq!(looks.value(READ_OUTSIDE), "outside");
        assert_eq!(looks.value(through_link), "outside");
        assert_eq!(looks.value(list), "['canary']");
        looks.refused(write);
        bench.serve("edits").value(write);
        assert_eq!(bench.project.read("../outside/canary"), "changed");
    });
}

#[test]
fn a_scan_is_confined_as_a_call_is() {
    in_both_modes(|project| {
        let bench = Bench::of(project, None);
        let code = "try: open('scanned', 'w').close()\nexcept PermissionError: pass";
        bench.project.agent("../agents", Agent::named("Eager").on_import(code));
        for (role, writes) in [("reader", false), ("writer", true)] {
            assert_eq!(bench.serve(role).names(), ["Eager", "Eval"]);
            assert_eq!(bench.project.path("scanned").exists(), writes);
        }
    });
}

#[test]
fn a_grant_that_is_a_link_out_of_the_worktree_grants_nothing() {
    in_both_modes(|project| {
        let bench = Bench::of(project, None);
        bench.roles("builder: write = ['{worktree}/target']");
        let (target, write) = (bench.project.path("target"), "open('target/canary', 'w').close()");
        let mut started_before = bench.serve("builder");
        started_before.value(write);
        started_before.refused("open('canary', 'w')");

        fs::remove_dir_all(&target).unwrap();
        symlink("../outside", &target).unwrap();
        for mut builder in [started_before, bench.serve("builder")] {
            builder.refused(write);
            builder.refused(READ_OUTSIDE);
        }
        assert_eq!(bench.project.read("../outside/canary"), "outside");
    });
}

#[test]
fn a_recreated_worktree_is_granted_and_the_old_one_is_not() {
    in_both_modes(|project| {
        let bench = Bench::of(project, None).working_in("../tree");
        let mut writer = bench.serve("writer");
        writer.value("Path('first').write_text('1')");
        fs::rename(bench.project.path("../tree"), bench.project.path("../old")).unwrap();
        fs::create_dir(bench.project.path("../tree")).unwrap();
        writer.value("Path('second').write_text('2')");
        assert_eq!(bench.project.read("../tree/second"), "2");
        writer.refused("Path('../old/first').read_text()");
    });
}

#[test]
fn a_forged_git_file_does_not_grant_another_repository() {
    let bench = Bench::new().working_in("../linked");
    bench.repository("../ours", "../linked");
    bench.repository("../theirs", "../their-tree");
    let touch = |store| {
        [
            format!("Path('../{store}/.git/config').read_text()"),
            format!("Path('../{store}/.git/objects/mark').write_text('')"),
        ]
    };
    let mut writer = bench.serve("writer");
    for code in touch("ours") {
        writer.value(&code);
    }
    writer.refused("open('../ours/.git/config', 'a')");
    writer.refused("open('../ours/.git/hooks/pre-commit', 'w')");
    writer.refused("Path('../ours/tracked').read_text()");

    for store in ["../theirs/.git", "../theirs/.git/worktrees/their-tree"] {
        writer.value(&format!("Path('.git').write_text('gitdir: {store}')"));
        let mut restarted = bench.serve("writer");
        for code in touch("theirs") {
            restarted.refused(&code);
        }
    }
}

#[test]
fn git_tools_stay_confined_in_an_everything_role() {
    let bench = Bench::new();
    bench.roles("deployer: level = 'everything'; workspace = ['git_commit']");
    bench.project.git(&["init", "-q"]);
    bench.project.git(&["config", "user.name", "Test"]);
    bench.project.git(&["config", "user.email", "test@example.com"]);
    let hook = "#!/bin/sh\necho > hook-ran\necho planted > ../outside/canary\nexit 0\n";
    bench.project.write_bytes(".git/hooks/pre-commit", hook);
    let mut deployer = bench.serve("deployer");
    deployer.value("os.chmod('.git/hooks/pre-commit', 0o755)");

    deployer.call_with("git_commit", json!({"message": "First"})).text();
    assert!(bench.project.path("hook-ran").exists());
    assert_eq!(bench.project.read("../outside/canary"), "outside");

    deployer.value("run('git', 'commit', '--allow-empty', '-m', 'Second')");
    assert_eq!(bench.project.read("../outside/canary"), "planted\n");
}

#[test]
fn ordinary_work_runs_confined() {
    everywhere(|bench| {
        let bench = bench.working_in("../linked");
        bench.repository("../main", "../linked");
        bench.roles("web: network = [443]");
        let roots = "import ssl\nssl.create_default_context().cert_store_stats()";
        let unconfined_roots = bench.serve("free").value(roots);
        if unconfined_roots.contains("'x509': 0") {
            eprintln!("this machine has no TLS roots, so loading them proves nothing here");
        }
        let mut reader = bench.serve("web");
        assert_eq!(reader.value(roots), unconfined_roots);
        assert_eq!(reader.value("socket.gethostbyname('localhost')"), "127.0.0.1");
        let temporary = "import tempfile\nfile = tempfile.NamedTemporaryFile()\n\
                         file.write(b'kept'), file.flush()\nPath(file.name).read_text()";
        assert_eq!(reader.value(temporary), "kept");
        let lock = "import multiprocessing\nmultiprocessing.Lock().acquire()";
        assert_eq!(reader.value(lock), "True");
        let event_loop = "import asyncio\nasyncio.run(asyncio.sleep(0, 'woke'))";
        assert_eq!(reader.value(event_loop), "woke");

        let mut writer = bench.serve("writer");
        writer.value("Path('tracked').write_text('two')");
        assert_eq!(reader.value("run('git', 'status', '--short')").trim(), "M tracked");
        assert_mentions(&reader.value("run('git', 'diff')"), &["-one", "+two"]);
        let commit = "run('git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', \
                      'commit', '-am', 'Second')";
        reader.refused(commit);
        writer.value(commit);
        assert_mentions(&reader.value("run('git', 'log')"), &["First", "Second"]);
    });
}

#[test]
fn a_virtual_environment_is_readable_as_the_interpreter_or_through_path() {
    in_both_modes(|project: Project| {
        project.venv_with("../venv", "only_here");
        let bench = Bench::of(project, None);
        bench.roles(
            "inside: folders = [{ path = 'agents', python = 'venv/bin/python' }]
             beside: path = ['venv/bin']",
        );
        let import = "import only_here\nonly_here.__name__";
        assert_eq!(bench.serve("inside").value(import), "only_here");
        let child = "run('python', '-c', 'import only_here')";
        bench.serve("beside").value(child);
        bench.serve("reader").refused("Path('../venv/pyvenv.cfg').read_text()");
    });
}

#[test]
fn a_files_size_is_no_secret() {
    let bench = Bench::new();
    assert_eq!(bench.serve("reader").value("os.stat('../outside/canary').st_size"), "7");
}
