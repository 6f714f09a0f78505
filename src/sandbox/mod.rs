//! Turns a role's limits into what its processes are given, audits that, and enforces it.

mod anchors;
mod confinement;
#[cfg(target_os = "linux")]
mod egress;
pub(crate) mod grant_audit;
mod grants;
mod hint;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
mod process_spec;
mod resolved_role;

pub(crate) use self::anchors::Anchors;
pub(crate) use self::confinement::{Confinement, Files};
#[cfg(target_os = "linux")]
pub(crate) use self::linux::{Attendance, broker_obstacle, gaps, ruleset_descriptor};
#[cfg(not(target_os = "linux"))]
pub(crate) use self::portable::{Attendance, broker_obstacle, gaps, ruleset_descriptor};
pub(crate) use self::process_spec::ProcessSpec;
pub(crate) use self::resolved_role::{Purpose, ResolvedRole};
