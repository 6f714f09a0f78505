//! What differs between platforms, apart from starting processes and confining them.

mod capacity;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod descriptors;
mod files;
mod folder_watch;
mod process;
mod signals;
mod sockets;
mod stamp;
mod variables;

pub(crate) use self::capacity::{descriptor_limit, memory};
#[cfg(target_os = "linux")]
pub(crate) use self::descriptors::{peek_descriptor, receive_descriptor, send_descriptor};
pub(crate) use self::files::{
    FileId, await_writer, create_private_dir, create_private_file, file_id, is_executable,
    is_out_of_descriptors, is_pipe, is_socket, listed_inode, lockable_for_folder,
    open_private_for_append, open_up, open_without_waiting,
};
pub(crate) use self::folder_watch::FolderWatch;
pub(crate) use self::process::{
    IDLE_THREAD, bound_heaps, cores, release_freed_memory, with_usual_stack,
};
pub(crate) use self::signals::{Hangups, Stops, defer_termination, was_killed};
pub(crate) use self::sockets::{allow_many_connections, drop_when_stalled, refuse_new_connections};
pub(crate) use self::stamp::{CLOCK_STEP, Stamp};
pub(crate) use self::variables::{
    PLATFORM_VARIABLES, TEMP_VARIABLES, home_variables, variable_name,
};

pub(crate) const CAN_CONFINE: bool = cfg!(target_os = "linux");
/// On the usual file systems of this platform.
pub(crate) const NAMES_IGNORE_CASE: bool = cfg!(any(target_os = "macos", windows));
pub(crate) const DEFAULT_PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
pub(crate) const PYTHON_IN_ENVIRONMENT: &str =
    if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
