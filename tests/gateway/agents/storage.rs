//! The storage class that agents import from `utils`.

use serde_json::{Value, json};

use crate::support::{Agent, Client, Project, assert_mentions, in_both_modes};

const IMPORTS: &str = "
    from utils.azure_file_storage import AzureFileStorageManager as Manager
    from utils.dynamics_storage import DynamicsStorageManager
    from utils.storage_factory import get_storage_manager
    store = get_storage_manager()";

fn serve(project: &Project) -> Client {
    project.agent("agents", Agent::new("Eval", "return eval(args['code'])").on_import(IMPORTS));
    project.connect(&["serve", "agents"])
}

fn code(expression: &str) -> Value {
    json!({"code": expression})
}

/// Each expression is a call of its own, so all that they share is on disk.
#[track_caller]
fn assert_values(client: &mut Client, cases: &[(&str, &str)]) {
    for (expression, value) in cases {
        assert_eq!(client.call_with("Eval", code(expression)).text(), *value, "{expression}");
    }
}

#[test]
fn files_take_one_path_or_a_folder_and_a_name() {
    let project = Project::new();
    let cases = [
        ("store.read_file('a/x'), store.list_files('a')", "(None, [])"),
        (r"store.write_file('a/x', 'é'), store.write_file('a', 'y', b'\xff')", "(True, True)"),
        ("store.write_file(file_name='z', directory_name='a', content='named')", "True"),
        ("Manager().read_file('a', 'x')", "é"),
        ("DynamicsStorageManager().read_file('a/y')", r"b'\xff'"),
        ("store.read_file(file_path='a/z')", "named"),
        ("[entry + entry.name for entry in store.list_files('a')]", "['xx', 'yy', 'zz']"),
        ("store.delete_file('a', 'x'), store.delete_file('a/x')", "(True, False)"),
        ("store.file_exists('a/x'), store.file_exists('a', 'y')", "(False, True)"),
        ("store.ensure_directory_exists('b'), store.list_files('')", "(True, ['a', 'b'])"),
    ];
    assert_values(&mut serve(&project), &cases);
}

#[test]
fn each_user_and_each_share_has_its_own_memory() {
    let project = Project::new();
    let cases = [
        ("store.read_json(), store.write_json({'of': 'all'})", "({}, True)"),
        ("store.set_memory_context('u1') and store.read_json()", "{}"),
        ("store.set_memory_context('u1') and store.write_json({'of': 'u1'})", "True"),
        ("store.read_json('memory/u1/user_memory.json')['of']", "u1"),
        ("store.read_json('shared_memories/memory.json')['of']", "all"),
        ("store.set_memory_context(store.DEFAULT_MARKER_GUID) and store.read_json()['of']", "all"),
        ("Manager(share_name='s', other=1).read_json()", "{}"),
        ("Manager(share_name='s').write_json({'of': 's'})", "True"),
        ("Manager(share_name='s').read_json()['of'], store.read_json()['of']", "('s', 'all')"),
    ];
    assert_values(&mut serve(&project), &cases);
}

#[cfg(unix)]
#[test]
fn a_path_that_leaves_the_root_is_refused() {
    let project = Project::new();
    project.write("../home/private", "kept");
    std::os::unix::fs::symlink(project.path("../home"), project.path("../data/link")).unwrap();
    let mut client = serve(&project);
    for (escape, why) in [
        ("store.write_file('../home/private', '')", "outside"),
        ("store.write_json({}, os.environ['HOME'] + '/private')", "outside"),
        ("store.delete_file('link', 'private')", "outside"),
        ("store.list_files('../data2')", "outside"),
        ("Manager(share_name='s').list_files('..')", "outside"),
        ("Manager(share_name='../..')", "plain name"),
        ("store.set_memory_context('../other')", "plain name"),
    ] {
        assert_mentions(&client.call_with("Eval", code(escape)).failure(), &[why]);
    }
    assert_eq!(project.read("../home/private"), "kept\n");
    assert_values(&mut client, &[("store.write_file('a/../b', 1) and store.read_file('b')", "1")]);
}

#[test]
fn an_update_leaves_a_damaged_file_as_it_is() {
    let project = Project::new();
    project.write_bytes("../data/damaged.json", "{\"half");
    project.write_bytes("../data/saved.json", "\u{feff}{\"a\": 1}\r\n");
    let mut client = serve(&project);
    client.call_with("Eval", code("store.update_json(dict, 'damaged.json')")).failure();
    assert_eq!(project.read("../data/damaged.json"), "{\"half");
    assert_values(&mut client, &[("store.update_json(dict, 'saved.json')", "{'a': 1}")]);
}

#[test]
fn the_users_own_utils_stays_importable_beside_the_storage_modules() {
    for file in ["utils.py", "utils/__init__.py"] {
        let project = Project::new();
        project.write(&format!("agents/{file}"), "MINE = 'mine'");
        let cases = [("__import__('utils').MINE, store.read_json()", "('mine', {})")];
        assert_values(&mut serve(&project), &cases);
    }
    let project = Project::new();
    project.write("agents/utils/storage_factory.py", "def get_storage_manager(): return 'mine'");
    assert_values(&mut serve(&project), &[("store, Manager().read_json()", "('mine', {})")]);
}

#[test]
fn fifty_concurrent_updates_lose_nothing() {
    in_both_modes(|project| {
        let mut client = serve(&project);
        let add =
            |n| format!("store.update_json(lambda old: time.sleep(0.005) or old | {{{n}: 1}})");
        let calls: Vec<u64> = (0..50).map(|n| client.begin_call("Eval", code(&add(n)))).collect();
        for id in calls {
            client.reply(id).text();
        }
        assert_values(&mut client, &[("len(store.read_json())", "50")]);
    });
}

#[test]
fn an_unknown_keyword_is_refused_and_nothing_exists_outside() {
    let project = Project::new();
    project.write("../home/private", "kept");
    let mut client = serve(&project);
    for call in ["store.write_file('d', 'm', mode='c')", "store.read_file('d', mode='c')"] {
        assert_mentions(&client.call_with("Eval", code(call)).failure(), &["`mode`"]);
    }
    let cases = [
        ("store.write_file('d', 'm', data='c'), store.list_files('d')", "(True, ['m'])"),
        ("store.read_file('d/m')", "c"),
        ("store.file_exists('../home/private'), store.file_exists('d/m')", "(False, True)"),
    ];
    assert_values(&mut client, &cases);
}
