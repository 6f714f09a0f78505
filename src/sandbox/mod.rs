//! Turns a role's limits into what its processes are given, audits that, and enforces it.

pub(crate) mod advice;
mod anchors;
mod confinement;
#[cfg(target_os = "linux")]
mod egress;
pub(crate) mod grant_audit;
mod grants;
mod hidden;
mod hint;
mod installation;
pub(crate) mod installer;
mod java;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) mod linux;
mod observed;
#[cfg(not(target_os = "linux"))]
mod portable;
pub(crate) mod private;
mod process_spec;
mod resolved_role;
mod state;
mod system;

pub(crate) use self::anchors::Anchors;
pub(crate) use self::confinement::{Confinement, Files, OWN_PROC};
pub(crate) use self::hidden::Hidden;
pub(crate) use self::installation::{interpreter_of, script_of};
#[cfg(target_os = "linux")]
pub(crate) use self::linux::{
    Attendance, broker_obstacle, can_see_processes, gaps, ruleset_descriptor,
};
pub(crate) use self::observed::{Observed, Refusal, Wish};
#[cfg(not(target_os = "linux"))]
pub(crate) use self::portable::{
    Attendance, broker_obstacle, can_see_processes, gaps, ruleset_descriptor,
};
pub(crate) use self::process_spec::{Hide, ProcessSpec};
pub(crate) use self::resolved_role::{Personal, Purpose, ResolvedRole};
