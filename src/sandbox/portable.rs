//! Platforms other than Linux, where roles are filtered but not confined.

use super::Confinement;
use crate::model::network::Traffic;

pub(crate) enum Attendance {}

impl Attendance {
    pub(crate) fn report_to(&self, _: &Traffic) {
        match *self {}
    }

    pub(crate) fn stop_reporting(&self) {
        match *self {}
    }
}

pub(crate) fn broker_obstacle() -> Option<&'static str> {
    Some("that needs Linux")
}

/// A tree is found by its group or job there.
pub(crate) fn can_see_processes() -> bool {
    true
}

pub(crate) fn ruleset_descriptor(_: &Confinement) -> Option<i32> {
    None
}

pub(crate) fn gaps(confinement: &Confinement) -> Vec<String> {
    let gap = "any limit on files, network or memory: the sandbox needs Linux";
    (*confinement != Confinement::default()).then(|| gap.to_owned()).into_iter().collect()
}
