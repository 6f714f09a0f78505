//! On a terminal, a command behaves as the bare command does, and has no hold on the user's shell.

use super::project_with;
use crate::support::processes::is_stopped;
use crate::support::terminal::Terminal;
use crate::support::{assert_mentions, assert_omits, eventually};

/// A handler may interrupt a write, or be put off until a wait ends. So nothing is buffered, and
/// each wait is short.
const PROGRAM: &str = r"
import os, select, signal, sys
say = lambda text: os.write(1, f'{text}\n'.encode())
signal.signal(signal.SIGWINCH, lambda *_: say(f'columns {os.get_terminal_size().columns}'))
signal.signal(signal.SIGINT, lambda *_: say('interrupted'))
say('ready %s %s' % (os.environ['TERM'], open('/dev/tty').isatty()))
while True:
    if select.select([0], [], [], 0.05)[0]:
        os.write(1, (os.read(0, 100) or sys.exit(5)).upper())
";

#[test]
fn resizing_ctrl_c_ctrl_z_and_ctrl_d_work() {
    for settings in ["", "network = ['self']", "level = 'everything'"] {
        let project = project_with(settings);
        project.write("program.py", PROGRAM);
        let mut terminal = Terminal::open(&project);
        terminal.press("$RUN $PYTHON program.py\n");
        terminal.await_text("ready dumb True");
        terminal.stty(&["cols", "117"]);
        terminal.await_text("columns 117");
        terminal.press("\x03");
        terminal.await_text("interrupted");
        terminal.press("first\n");
        assert_omits(&terminal.await_text("FIRST"), &["interrupted"]);

        terminal.press("\x1a");
        terminal.await_prompt();
        assert_mentions(&terminal.enter("jobs"), &["Stopped"]);
        terminal.press("fg\n");
        terminal.await_text("program.py");
        terminal.press("second\n");
        terminal.await_text("SECOND");
        terminal.press("\x04");
        terminal.await_prompt();
        assert_mentions(&terminal.enter("echo status $?"), &["status 5"]);
    }
}

#[test]
fn ctrl_c_ends_a_command_that_does_not_handle_it() {
    let project = project_with("");
    let mut terminal = Terminal::open(&project);
    terminal.press("$RUN sh -c 'echo st\"\"arted; exec sleep 600'\n");
    terminal.await_text("started");
    terminal.press("\x03");
    terminal.await_prompt();
    assert_mentions(&terminal.enter("echo status $?"), &["status 130"]);
}

#[test]
fn a_shell_inside_has_job_control() {
    let project = project_with("env.PS1 = 'inner> '");
    let mut terminal = Terminal::open(&project);
    terminal.press("$RUN sh -i\n");
    terminal.await_text("inner> ");
    terminal.press("sh -c 'echo st\"\"arted; exec sleep 600'\n");
    terminal.await_text("started");
    terminal.press("\x1a");
    terminal.await_text("inner> ");
    terminal.press("jobs; kill -9 $$\n");
    assert_mentions(&terminal.await_prompt(), &["Stopped"]);
    assert_mentions(&terminal.enter("echo $((6 * 7))"), &["42"]);
}

#[test]
fn a_command_cannot_type_into_the_shell_or_open_another_terminal() {
    let project = project_with("");
    let code = "
        import fcntl, os, sys, termios
        for attempt in [lambda: fcntl.ioctl(0, termios.TIOCSTI, b'x'),
                        lambda: os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY),
                        lambda: os.open(os.ttyname(0), os.O_RDWR | os.O_NOCTTY)]:
            try: attempt(), print('done', end=' ')
            except PermissionError: print('refused', end=' ')
    ";
    project.write("try.py", code);
    let (mut terminal, mut other) = (Terminal::open(&project), Terminal::open(&project));
    other.enter("tty > other");
    let shown = terminal.enter("$RUN $PYTHON try.py $(cat other)");
    assert_mentions(&shown, &["refused refused done"]);
}

#[test]
fn what_ignores_ctrl_z_is_stopped_with_the_command() {
    let project = project_with("");
    let mut terminal = Terminal::open(&project);
    terminal.press("$RUN sh -c 'setsid sleep 600 & echo pid=$!.; read line'\n");
    terminal.await_text("pid=$!.");
    terminal.await_text("pid=");
    let pid: u32 = terminal.await_text(".").trim_end_matches('.').parse().unwrap();
    terminal.press("\x1a");
    terminal.await_prompt();
    eventually("it is stopped", || is_stopped(pid));
    terminal.press("fg\n");
    eventually("it runs again", || !is_stopped(pid));
    terminal.enter("");
}

#[test]
fn a_command_that_is_killed_leaves_the_terminal_as_it_was() {
    let project = project_with("");
    let mut terminal = Terminal::open(&project);
    let before = terminal.enter("stty -g");
    terminal.enter("$RUN sh -c 'stty raw -echo; kill -9 $$'");
    assert_eq!(terminal.enter("stty -g"), before);
}
