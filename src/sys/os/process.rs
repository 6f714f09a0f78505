//! What this process needs of its platform.

use std::process::ExitCode;

/// Runs `main` on 8 MiB of stack, as Unix does. Windows gives its main thread an eighth of that.
pub(crate) fn with_usual_stack(main: fn() -> ExitCode) -> ExitCode {
    if cfg!(unix) {
        return main();
    }
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(main);
    thread.expect("a thread can start").join().unwrap_or_else(|it| std::panic::resume_unwind(it))
}

/// How long a thread waits for more work. Until it ends, it holds the deepest stack that it has had,
/// and small blocks that it has freed, all over the heaps. Idle threads are woken in turn, so under
/// steady traffic a longer wait keeps every thread of the worst burst.
pub(crate) const IDLE_THREAD: std::time::Duration = std::time::Duration::from_millis(20);

/// Once glibc has freed a large block, it lets each of its many heaps keep up to 64 MiB that
/// [`release_freed_memory`] cannot reach, unless these are set.
#[allow(unsafe_code)]
pub(crate) fn bound_heaps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use nix::libc::{M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, mallopt};

        for setting in [M_MMAP_THRESHOLD, M_TRIM_THRESHOLD] {
            // SAFETY: it takes only numbers.
            unsafe { mallopt(setting, 256 << 10) };
        }
    }
}

/// glibc keeps what a burst of large results made it ask for, until it is told to give it back.
#[allow(unsafe_code)]
pub(crate) fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and may be called from any thread.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
