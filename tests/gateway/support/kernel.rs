//! What this machine's kernel can enforce. `RAPPMCP_LANDLOCK_ABI=4 cargo test` imitates an older one.

use std::process::Command;
use std::sync::LazyLock;

use super::{Run, python};

pub const ABI_VARIABLE: &str = "RAPPMCP_LANDLOCK_ABI";
/// From which every limit is enforced.
pub const WHOLE_SANDBOX: i32 = 6;

/// Asked of the kernel and not of the binary, whose reports are under test.
pub fn landlock_abi() -> i32 {
    static ABI: LazyLock<i32> = LazyLock::new(|| {
        if !cfg!(target_os = "linux") {
            return 0;
        }
        let ask = "import ctypes; print(max(0, ctypes.CDLL(None).syscall(444, None, None, 1)))";
        let answer = Run::of(Command::new(python()).args(["-c", ask]));
        let cap = std::env::var(ABI_VARIABLE).map_or(i32::MAX, |it| it.parse().unwrap());
        cap.min(answer.success().trim().parse().unwrap())
    });
    *ABI
}

/// The strictest `sandbox` under which this kernel serves a role.
pub fn strictest_mode() -> &'static str {
    if landlock_abi() < WHOLE_SANDBOX { "best-effort" } else { "required" }
}

/// `printed` as a kernel with the whole sandbox would have it.
pub fn without_gaps(printed: String) -> String {
    let gaps = r"(?m)^\S+ +WARN not enforced: .*\n|\nNot enforced on this machine:\n(  .*\n)+";
    match landlock_abi() < WHOLE_SANDBOX {
        true => regex::Regex::new(gaps).unwrap().replace_all(&printed, "").into_owned(),
        false => printed,
    }
}

/// A limit that older kernels lack.
#[derive(Clone, Copy)]
pub struct Promise {
    /// As `tools` names it.
    pub words: &'static str,
    pub since_abi: i32,
}

pub const FILES: Promise = Promise { words: "read and write", since_abi: 1 };
pub const TRUNCATION: Promise = Promise { words: "truncate files", since_abi: 3 };
pub const PORTS: Promise = Promise { words: "list of ports", since_abi: 4 };
pub const SIGNALS: Promise = Promise { words: "signal other processes", since_abi: WHOLE_SANDBOX };
