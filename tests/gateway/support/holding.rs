//! A project for HTTP whose one tool waits until the test lets it go.

use super::http::AUTH;
use super::{Agent, Project};

/// `Hold` creates `NAME.started` for its `name` argument, and answers once `go` exists.
pub fn holding_project(settings: &str) -> Project {
    let project = Project::new();
    project.keygen();
    let hold = "data(args['name'] + '.started').touch()\n\
                while not data('go').exists(): time.sleep(0.02)\nreturn 'released'";
    project.agent("agents", Agent::new("Hold", hold));
    project.dev_role(&format!("[roles.admin]\nfolders = ['agents']\n{AUTH}{settings}"));
    project
}
