//! Builds one seccomp filter from the system calls that it acts on.

use std::collections::BTreeMap;

use nix::libc::{self, c_int, c_long};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

/// The instruction that ends a filter.
const RETURN: u16 = 0x06;

#[derive(Default)]
pub(super) struct Calls(BTreeMap<i64, Vec<SeccompRule>>);

impl Calls {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Outranks any [`Self::when`] before it.
    pub(super) fn always(&mut self, calls: &[c_long]) {
        self.0.extend(calls.iter().map(|&call| (call, Vec::new())));
    }

    /// Takes `call` when each of the numbered arguments compares as given.
    pub(super) fn when(
        &mut self,
        call: c_long,
        all: &[(u8, SeccompCmpOp, c_int)],
    ) -> Result<(), BackendError> {
        // The kernel reads these as 32 bits, so a caller could hide behind the upper half.
        let conditions = all.iter().cloned().map(|(argument, compare, value)| {
            let value = value.cast_unsigned().into();
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, compare, value)
        });
        let rule = SeccompRule::new(conditions.collect::<Result<_, _>>()?)?;
        self.0.entry(call).or_default().push(rule);
        Ok(())
    }

    /// With 0, they seem to succeed.
    pub(super) fn failing_with(self, errno: c_int) -> Result<BpfProgram, BackendError> {
        self.compile(SeccompAction::Errno(errno.cast_unsigned()))
    }

    pub(super) fn for_broker(self) -> Result<BpfProgram, BackendError> {
        // The library has no action for this, so another holds its place.
        const PLACEHOLDER: SeccompAction = SeccompAction::Trace(0);
        let mut filter = self.compile(PLACEHOLDER)?;
        for step in filter.iter_mut().filter(|it| (it.code, it.k) == (RETURN, PLACEHOLDER.into())) {
            step.k = libc::SECCOMP_RET_USER_NOTIF;
        }
        Ok(filter)
    }

    fn compile(self, action: SeccompAction) -> Result<BpfProgram, BackendError> {
        let architecture = std::env::consts::ARCH.try_into()?;
        let filter: BpfProgram =
            SeccompFilter::new(self.0, SeccompAction::Allow, action, architecture)?.try_into()?;
        Ok([refuse_x32().into(), filter].concat())
    }
}

/// The x32 interface passes for the native architecture, but numbers its calls differently.
fn refuse_x32() -> [sock_filter; 3] {
    const LOAD_CALL_NUMBER: u16 = 0x20;
    const JUMP_IF_AT_LEAST: u16 = 0x35;
    const FIRST_X32_CALL: u32 = 0x4000_0000;
    [
        sock_filter { code: LOAD_CALL_NUMBER, jt: 0, jf: 0, k: 0 },
        sock_filter { code: JUMP_IF_AT_LEAST, jt: 0, jf: 1, k: FIRST_X32_CALL },
        sock_filter {
            code: RETURN,
            jt: 0,
            jf: 0,
            k: libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned(),
        },
    ]
}
