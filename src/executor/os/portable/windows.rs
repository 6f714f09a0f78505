//! A worker's tree is a job object, which Windows ends when the gateway's handle to it closes.

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::process::ExitCode;
use std::ptr::null;

use tokio::process::{Child, Command};
use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, NTSTATUS, SetHandleInformation};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED};

// The standard library keeps the main thread's handle to itself, so `ResumeThread` is of no use.
#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

/// Dropping it kills every member.
pub(super) struct Group(OwnedHandle);

impl Group {
    pub(super) fn spawn(mut command: Command) -> io::Result<(Self, Child)> {
        // SAFETY: both arguments are optional, and the result is a new handle or null.
        let job = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(null(), null())) };
        let group = Self(job.try_into().map_err(|_| io::Error::last_os_error())?);
        group.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;

        keep_standard_handles();
        // Suspended, so that it starts nothing before it is a member.
        let child = command.creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW).spawn()?;
        let process = child.raw_handle().ok_or(io::ErrorKind::NotFound)?;
        // SAFETY: `group` and `child` keep both handles open.
        if unsafe { AssignProcessToJobObject(group.0.as_raw_handle(), process) } == 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: `child` keeps the handle open.
        match unsafe { NtResumeProcess(process) } {
            0.. => Ok((group, child)),
            status => Err(io::Error::other(format!("cannot resume it: status {status:#x}"))),
        }
    }

    /// Lets the members outlive this, and the gateway.
    pub(super) fn release(self) {
        if let Err(error) = self.set_limits(0) {
            tracing::warn!("background helpers end with their call: {error}");
        }
    }

    fn set_limits(&self, flags: JOB_OBJECT_LIMIT) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        // SAFETY: the class names this structure, which outlives the call.
        let done = unsafe {
            SetInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        };
        if done == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

/// Gives a helper a hidden console of its own, which the gateway's Ctrl-C does not reach.
pub(super) fn detach(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW).current_dir("\\");
}

/// A child gets every inheritable handle, and would hold the client's pipes open with these.
fn keep_standard_handles() {
    let (input, output, log) = (io::stdin(), io::stdout(), io::stderr());
    for handle in [input.as_raw_handle(), output.as_raw_handle(), log.as_raw_handle()] {
        // SAFETY: this only clears a flag, and fails for a handle that is absent.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

pub(crate) fn run_keeper() -> ExitCode {
    eprintln!("rappmcp: Windows needs no keeper");
    ExitCode::FAILURE
}
