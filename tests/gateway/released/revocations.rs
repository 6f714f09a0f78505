//! A token that the release revoked stays revoked.

use crate::support::token_command::with_input;
use crate::support::{Era, Project, assert_mentions};

#[test]
fn the_revoked_token_is_refused_and_its_twin_is_accepted() {
    let project = Project::released_site();
    let [revoked, kept] =
        ["revoked", "kept"].map(|it| project.released(&format!("tokens/{it}.jwt")));
    with_input(&project, &["inspect"], &revoked).success();

    project.restore("stored");
    let gateway = project.serve_http(&[]);
    let status = |token: &str| gateway.client(Era::Modern, token.trim()).greeting().send().status;
    assert_eq!((status(&revoked), status(&kept)), (401, 200));
    assert_mentions(&with_input(&project, &["inspect"], &revoked).refusal(), &["revoked"]);

    // Revoking also clears out old records, and must not take this one for such.
    with_input(&project, &["revoke"], &kept).success();
    assert_eq!((status(&revoked), status(&kept)), (401, 401));
}
