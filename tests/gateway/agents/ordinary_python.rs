//! Code that works under `python file.py` works in an agent.

use crate::support::{Agent, in_both_modes};

/// Each case is the body of `perform` and its answer. They share one file, which starts with `top`.
fn assert_answers(top: &str, cases: &[(&str, &str)]) {
    in_both_modes(|project| {
        let mut agent = Agent::new("Try", "return getattr(self, args['case'])()").on_import(top);
        for (index, (body, _)) in cases.iter().enumerate() {
            agent = agent.members(&format!("def case{index}(self): {body}"));
        }
        let source = format!("from __future__ import annotations\n{}", agent.source());
        project.write("agents/try_agent.py", &source);
        let mut client = project.connect(&["serve", "agents"]);
        for (index, (body, answer)) in cases.iter().enumerate() {
            let reply =
                client.call_with("Try", serde_json::json!({"case": format!("case{index}")}));
            assert_eq!(reply.text(), *answer, "{body}");
        }
    });
}

#[test]
fn a_module_can_look_itself_up() {
    let top = "
        import dataclasses, importlib, inspect, pickle, pkgutil, traceback, typing
        from unittest import mock
        @dataclasses.dataclass
        class Point:
            x: int
            count: typing.ClassVar[int] = 0
        def by_dotted_name():
            import agents.try_agent
            return agents.try_agent.Point is Point
        def patched():
            with mock.patch(__name__ + '.Point', 'patched'):
                return Point";
    let cases = [
        ("return dataclasses.asdict(Point(1))", "{'x': 1}"),
        ("return typing.get_type_hints(Point)['x']", "<class 'int'>"),
        ("return pickle.loads(pickle.dumps(Point(2)))", "Point(x=2)"),
        ("return inspect.getsource(Point).splitlines()[1]", "class Point:"),
        ("return traceback.extract_stack()[-1].line[:8]", "def case"),
        ("return importlib.import_module(__name__).Point is Point", "True"),
        ("return pkgutil.get_data(__name__, 'try_agent.py')[:4]", "b'from'"),
        ("return sys.argv == [__file__], __debug__", "(True, True)"),
        ("return by_dotted_name()", "True"),
        ("return patched()", "patched"),
    ];
    assert_answers(top, &cases);
}

#[cfg(unix)]
#[test]
fn threads_signals_and_subprocesses_work() {
    let top = "
        import asyncio, gc, signal, subprocess, threading
        from concurrent.futures import ThreadPoolExecutor
        async def shell():
            child = await asyncio.create_subprocess_shell('echo hi; exit 3', stdout=subprocess.PIPE)
            return await child.communicate(), child.returncode
        def alarm():
            signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
            try:
                signal.alarm(1)
                time.sleep(30)
            except ZeroDivisionError:
                return 'rang'
        def fork():
            return os.waitstatus_to_exitcode(os.waitpid(os.fork() or sys.exit(4), 0)[1])";
    let cases = [
        ("return threading.current_thread() is threading.main_thread()", "True"),
        ("return threading.active_count(), gc.isenabled()", "(1, True)"),
        ("return list(ThreadPoolExecutor().map(abs, [-1, -2]))", "[1, 2]"),
        ("return asyncio.run(shell())", r"((b'hi\n', None), 3)"),
        ("return shell()", r"((b'hi\n', None), 3)"),
        ("return subprocess.run([sys.executable, '-c', 'exit(5)']).returncode", "5"),
        ("return alarm()", "rang"),
        ("return fork()", "4"),
        ("return signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL", "True"),
        ("return signal.pthread_sigmask(signal.SIG_BLOCK, [])", "set()"),
    ];
    assert_answers(top, &cases);
}

#[cfg(unix)]
#[test]
fn process_pools_run_the_agents_own_functions() {
    let top = "
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context
        def square(n): return n * n
        def pool(method):
            with get_context(method).Pool(1) as workers:
                return workers.map_async(square, [2, 3]).get(30)";
    let cases = [
        ("return pool('fork')", "[4, 9]"),
        ("return pool('spawn')", "[4, 9]"),
        ("return pool('forkserver')", "[4, 9]"),
        ("return ProcessPoolExecutor(1).submit(square, 4).result()", "16"),
        ("return ProcessPoolExecutor(1, get_context('spawn')).submit(square, 5).result()", "25"),
    ];
    assert_answers(top, &cases);
}

#[test]
fn what_a_call_leaves_open_is_whole_for_the_next() {
    let top = "
        import dbm.dumb, logging, logging.handlers, shelve, tempfile, zipfile
        kept = []
        def archive():
            kept.append(zipfile.ZipFile(data('left.zip'), 'w'))
            kept[0].writestr('a', 'zipped')
        def shelf():
            return shelve.Shelf(dbm.dumb.open(str(data('shelf'))), writeback=True)
        def log():
            target = logging.FileHandler(data('log'))
            logging.basicConfig(handlers=[logging.handlers.MemoryHandler(9, target=target)])
            logging.warning('logged')";
    let cases = [
        ("archive()", "None"),
        ("return zipfile.ZipFile(data('left.zip')).read('a')", "b'zipped'"),
        ("kept.append(shelf()); kept[0]['a'] = []; kept[0]['a'].append(1)", "None"),
        ("return shelf()['a']", "[1]"),
        ("log()", "None"),
        ("return data('log').read_text()", "logged\n"),
        ("kept.append(tempfile.TemporaryDirectory(prefix='gone', dir=data('')))", "None"),
        ("kept.append(tempfile.NamedTemporaryFile(prefix='gone', dir=data('')))", "None"),
        ("return list(data('').glob('gone*'))", "[]"),
    ];
    assert_answers(top, &cases);
}

#[test]
fn a_finalizer_still_has_its_globals_wherever_its_module_is() {
    let saver = "
        import os
        class Saver:
            def __del__(self):
                with open(os.path.join(os.environ['RAPPMCP_DATA_DIR'], self.name), 'w') as file:
                    file.write('saved')
        def keep(name):
            global kept
            kept = Saver()
            kept.name = name";
    in_both_modes(|project| {
        for folder in ["agents", "my-packages"] {
            project.write(&format!("{folder}/saver.py"), saver);
            let agent = Agent::new("Keep", &format!("saver.keep('{folder}')"));
            project.agent(folder, agent.on_import("from agents import saver"));
            project.run(&["call", "Keep", "--path", folder]).success();
            assert_eq!(project.read(&format!("../data/{folder}")), "saved");
        }
    });
}
