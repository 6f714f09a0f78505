//! A gateway under a memory cap, and inputs that are larger than the cap but cost little to make.
//!
//! Only Linux enforces the cap. Elsewhere the same tests run without it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use super::http::{AUTH, Gateway};
use super::{Agent, Client, Era, Project};

pub const CAP: usize = 192 << 20;
/// More than a capped process can hold.
pub const FAR: usize = 200 << 20;

pub const DEV: [&str; 4] = ["--config", "rappmcp.toml", "--role", "dev"];

/// Lets an agent make more than the gateway can hold.
pub const LIFT_OWN_CAP: &str = "
    if sys.platform == 'linux':
        import resource
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (hard, hard))
";

pub fn capped(project: &Project, args: &[&str]) -> Command {
    if !cfg!(target_os = "linux") {
        return project.rappmcp(args);
    }
    let script = format!("ulimit -S -d {} && exec \"$@\"", CAP >> 10);
    let mut command = project.command("sh");
    command.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_rappmcp")]).args(args);
    // Each thread's stack counts, so the cap would otherwise depend on the number of cores.
    command.env("TOKIO_WORKER_THREADS", "2");
    command
}

pub fn serve(project: &Project, args: &[&str]) -> Client {
    let client = Client::connect(capped(project, &["serve"]).args(args), Era::Legacy);
    assert_capped(&client);
    client
}

/// To a client that can be asked questions.
pub fn serve_asking(project: &Project, era: Era) -> Client {
    let modes = serde_json::json!({"elicitation": {"form": {}}});
    let client = Client::connect_with(capped(project, &["serve"]).args(DEV), era, modes);
    assert_capped(&client);
    client
}

pub fn serve_http(project: &Project) -> Gateway {
    let serve = ["serve", "--config", "rappmcp.toml", "--http", "127.0.0.1:0"];
    let gateway = Gateway::start(&mut capped(project, &serve));
    assert_capped(&gateway.process);
    gateway
}

fn assert_capped(gateway: &Client) {
    if cfg!(target_os = "linux") {
        let limits = fs::read_to_string(format!("/proc/{}/limits", gateway.pid())).unwrap();
        let data = limits.lines().find_map(|line| line.strip_prefix("Max data size")).unwrap();
        assert_eq!(data.split_whitespace().next(), Some(CAP.to_string().as_str()));
    }
}

/// The role `dev` has `Size`, which answers with the length of its `value`.
pub fn sizing_project() -> Project {
    let project = Project::new();
    project.keygen();
    project.agent("agents", Agent::new("Size", "return len(args['value'])"));
    project.dev_role(AUTH);
    project
}

/// Writes `piece` over and over, [`FAR`] bytes in all.
pub fn flood(sink: &mut impl Write, piece: &[u8]) -> io::Result<()> {
    (0..FAR.div_ceil(piece.len())).try_for_each(|_| sink.write_all(piece))
}

/// Makes a file of [`FAR`] bytes that takes no room on disk.
pub fn sparse(project: &Project, relative: &str) {
    File::create(project.path(relative)).unwrap().set_len(FAR as u64).unwrap();
}

/// `text` and then a filler, `size` bytes in all.
pub fn padded(text: &str, size: usize) -> String {
    text.to_owned() + &"x".repeat(size - text.len())
}

/// So many paths beneath [`deep`] outgrow the cap.
pub const FAR_PATHS: usize = FAR / (15 * 250);

/// A path that ends in `name`, and is long where the system takes that.
pub fn deep(name: &str) -> String {
    let levels = if cfg!(target_os = "linux") { 15 } else { 0 };
    format!("{}/", "d".repeat(250)).repeat(levels) + name
}

/// Makes empty files named by number. Links are the cheapest entries to make, though some file
/// systems allow a file only 1,024.
pub fn fill(folder: &Path, numbers: Range<usize>) {
    fs::create_dir_all(folder).unwrap();
    for number in numbers {
        let (path, first) = (folder.join(number.to_string()), number / 1000 * 1000);
        match number == first {
            true => fs::write(path, "").unwrap(),
            false => fs::hard_link(folder.join(first.to_string()), path).unwrap(),
        }
    }
}
