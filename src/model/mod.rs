//! The plain types that every layer shares.

mod answer;
pub(crate) mod call_variables;
mod definition;
pub(crate) mod form;
mod hide;
mod limits;
mod method;
pub(crate) mod names;
pub(crate) mod network;
mod progress;
mod python;
mod question;
mod secrets;
mod spelling;
mod subject;
mod tenant_role;
mod trace;
pub(crate) mod uri;
mod variables;
mod version;
pub(crate) mod words;
mod workspace_tools;

pub(crate) use self::answer::{Answer, Content, Omitted, RawAnswer};
pub(crate) use self::definition::{Effect, Extras, Marks, ToolDefinition, object_schema};
pub(crate) use self::hide::{HideLists, HideMatcher};
pub(crate) use self::limits::{TreeLimit, TreeLimits};
pub(crate) use self::method::{Method, Offer};
pub(crate) use self::network::Network;
pub(crate) use self::progress::{Progress, Reporter};
pub(crate) use self::python::{Python, check_requirement};
pub(crate) use self::question::{Asker, Asking, Modes, Questions, Responses, Unasked};
pub(crate) use self::secrets::{Key, MASK, Secrets};
pub(crate) use self::subject::{Subject, SubjectKey};
pub(crate) use self::tenant_role::TenantRole;
pub(crate) use self::trace::Traceparent;
pub(crate) use self::variables::Variables;
pub(crate) use self::version::Version;
pub(crate) use self::workspace_tools::{
    Kind, MAX_IMAGE, Operation, WORKSPACE_TOOLS, WorkspaceTool,
};
