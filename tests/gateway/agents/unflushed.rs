//! Whatever an agent wrote is on disk by the time its caller has the answer.

use crate::support::{Agent, in_both_modes};

/// Calls an agent that leaves `kept` on its way to `data('out')`, and looks at once.
fn assert_kept(perform: &str) {
    in_both_modes(|project| {
        let agent = Agent::new("Write", perform).on_import("import atexit, ctypes, threading");
        let mut client = project.serve_dev("", [agent]);
        client.call("Write").result();
        let written = std::fs::read_to_string(project.data("dev", "out")).unwrap();
        assert_eq!(written, "kept");
    });
}

#[test]
fn a_file_left_open() {
    assert_kept("global out\nout = open(data('out'), 'w')\nout.write('kept')");
}

#[test]
fn a_file_held_outside_the_agents_module() {
    assert_kept("sys.out = open(data('out'), 'w')\nsys.out.write('kept')");
}

#[test]
fn a_file_left_open_by_an_agent_that_raises() {
    assert_kept("self.out = open(data('out'), 'w')\nself.out.write('kept')\nraise OSError");
}

#[test]
fn a_write_at_exit() {
    assert_kept("atexit.register(data('out').write_text, 'kept')");
}

#[test]
fn a_write_by_a_thread_that_is_still_running() {
    assert_kept("threading.Timer(0.2, data('out').write_text, ['kept']).start()");
}

#[test]
fn a_write_by_a_thread_pool_that_was_never_shut_down() {
    assert_kept(
        "
        from concurrent.futures import ThreadPoolExecutor
        sys.pool = ThreadPoolExecutor(1)
        sys.pool.submit(time.sleep, 0.2)
        sys.pool.submit(data('out').write_text, 'kept')
        ",
    );
}

#[test]
fn a_write_by_a_finalizer() {
    assert_kept(
        "
        class Saver:
            def __del__(self, path=data('out')):
                path.write_text('kept')
        global saver
        saver = Saver()
        ",
    );
}

#[cfg(unix)]
#[test]
fn a_write_through_c_stdio() {
    assert_kept(
        "
        libc = ctypes.CDLL(None)
        libc.fopen.restype = ctypes.c_void_p
        libc.fputs(b'kept', ctypes.c_void_p(libc.fopen(bytes(data('out')), b'w')))
        ",
    );
}

#[test]
fn a_gzip_file_left_open_gets_its_trailer() {
    in_both_modes(|project| {
        let write = "global out\nout = gzip.open(data('out.gz'), 'wt')\nout.write('kept')";
        let read = "return gzip.decompress(data('out.gz').read_bytes()).decode()";
        let agents = [Agent::new("Write", write), Agent::new("Read", read)];
        let mut client = project.serve_dev("", agents.map(|a| a.on_import("import gzip")));
        assert_eq!(client.call("Write").text(), "None");
        assert_eq!(client.call("Read").text(), "kept");
    });
}

#[test]
fn a_daemon_thread_does_not_hold_up_the_answer() {
    in_both_modes(|project| {
        let perform = "
            import threading
            threading.Thread(target=time.sleep, args=[600], daemon=True).start()
            return 'prompt'
        ";
        let mut client = project.serve_dev("", [Agent::new("Daemon", perform)]);
        assert_eq!(client.call("Daemon").text(), "prompt");
    });
}
